/*
 * A program of the first release, whose header stands beside it. Neither may change. Each struct
 * that it passes ends at a page that cannot be read, and has a late field set whose effect shows.
 */
#include "gangway.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const void *before_a_guard_page(const void *value, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
        abort();
    return memcpy(pages + page - size, value, size);
}
#define GUARDED(value) before_a_guard_page(&(value), sizeof(value))

static gangway_call *done(gangway_call *call)
{
    if (gangway_call_wait(call, 60000) != GANGWAY_OK) {
        fprintf(stderr, "%s\n", gangway_call_message(call));
        _exit(1);
    }
    return call;
}

int main(void)
{
    struct gangway_options options = {.connect_timeout_ms = 60000};
    gangway_client *client = gangway_open(GUARDED(options), NULL);
    if (!client)
        return 1;

    struct gangway_resource gpu[] = {{"GPU", 0.5}, {NULL, 0}};
    struct gangway_bundles bundles[] = {{1, GANGWAY_RESOURCES({"CPU", 1}), NULL},
                                        {2, GUARDED(gpu), NULL}};
    struct gangway_group_spec group = {.name = "old",
                                       .bundles = GUARDED(bundles),
                                       .bundles_count = 2,
                                       .policy = {.priority = 3, .on_loss = GANGWAY_ON_LOSS_YIELD},
                                       .detached = true};
    done(gangway_group_create(client, GUARDED(group)));

    struct gangway_job_spec job = {.name = "old",
                                   .command = (const char *[]){"echo", "heard", NULL},
                                   .max_restarts = 2,
                                   .detached = true};
    const char *id = gangway_call_id(done(gangway_job_submit(client, GUARDED(job))));
    gangway_streams *streams = gangway_streams_open(client, id, 0, 0, GANGWAY_STREAMS_FOLLOW);
    for (const struct gangway_piece *piece;
         (piece = gangway_call_piece(done(gangway_streams_read(streams))));)
        fwrite(piece->data, 1, piece->size, stdout);

    done(gangway_job_wait(client, id, GANGWAY_FOREVER));
    struct gangway_filter filter = {.mine = true, .state = "SUCCEEDED"};
    puts(gangway_call_text(done(gangway_job_list(client, GUARDED(filter))), "0.name"));
    gangway_close(client);
    return 0;
}
