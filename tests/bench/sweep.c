/* bench-sweep COUNT queue|end: submits jobs that cannot start, and with `end` cancels them. */
#include "client/include/gangway.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BATCH = 500,
};

static void finish(gangway_call **calls)
{
    for (int i = 0; i < BATCH; i++) {
        if (gangway_call_wait(calls[i], -1) != GANGWAY_OK) {
            fprintf(stderr, "%s\n", gangway_call_message(calls[i]));
            exit(EXIT_FAILURE);
        }
        gangway_call_free(calls[i]);
    }
}

int main(int count, char **words)
{
    struct gangway_error error = {.message = "usage: bench-sweep COUNT queue|end"};
    gangway_client *client = count == 3 ? gangway_open(NULL, &error) : NULL;
    if (!client) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    bool ends = strcmp(words[2], "end") == 0;
    struct gangway_job_spec spec = {
        .command = (const char *[]){"python", "train.py", "--config", "sweep.yaml", NULL},
        .resources = (struct gangway_resource[]){{"absent", 1}, {0}},
        .detached = true};
    for (long left = strtol(words[1], NULL, 10); left > 0; left -= BATCH) {
        gangway_call *submits[BATCH];
        gangway_call *cancels[BATCH];
        for (int i = 0; i < BATCH; i++)
            submits[i] = gangway_job_submit(client, &spec);
        for (int i = 0; ends && i < BATCH; i++)
            cancels[i] = gangway_job_cancel(client, gangway_call_id(submits[i]));
        finish(submits);
        if (ends)
            finish(cancels);
    }
    gangway_close(client);
    return EXIT_SUCCESS;
}
