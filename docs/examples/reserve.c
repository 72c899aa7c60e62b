/*
 * Reserves two bundles, runs a rank in each, and prints where they ran.
 *
 *     cc reserve.c $(pkg-config --cflags --libs gangway) -o reserve && ./reserve
 */
#include <gangway.h>
#include <stdio.h>
#include <stdlib.h>

static gangway_client *client;

/* Blocks until the call has finished, and ends the program if it failed. */
static gangway_call *need(gangway_call *call)
{
    if (gangway_call_wait(call, GANGWAY_FOREVER) == GANGWAY_OK)
        return call;
    fprintf(stderr, "%s\n", gangway_call_message(call));
    gangway_close(client);
    exit(1);
}

int main(void)
{
    struct gangway_error error;
    client = gangway_open(NULL, &error);
    if (!client) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    struct gangway_bundles bundles = {.count = 2, .resources = GANGWAY_RESOURCES({"CPU", 1})};
    struct gangway_group_spec group_spec = {
        .bundles = &bundles, .bundles_count = 1, .policy.strategy = GANGWAY_SPREAD};
    gangway_call *group = need(gangway_group_create(client, &group_spec));
    gangway_call_free(need(gangway_group_wait(client, gangway_call_id(group), 30000, 0)));

    const char *command[] = {"sleep", "0.1", NULL};
    struct gangway_job_spec job_spec = {.command = command, .group_id = gangway_call_id(group)};
    gangway_call *job = need(gangway_job_submit(client, &job_spec));
    gangway_call *ended = need(gangway_job_wait(client, gangway_call_id(job), GANGWAY_FOREVER));
    printf("%s on %s and %s\n", gangway_call_text(ended, "state"),
           gangway_call_text(ended, "ranks.0.node"), gangway_call_text(ended, "ranks.1.node"));

    gangway_call_free(ended);
    gangway_call_free(job);
    gangway_call_free(group);
    gangway_close(client); /* the group is not detached, so this removes it */
    return 0;
}
