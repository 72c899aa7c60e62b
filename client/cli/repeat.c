#include "client/cli/repeat.h"

#include "client/cli/waiting.h"

#include <stdio.h>
#include <unistd.h>

enum {
    EVERY_S = 1,
};

void repeat_view(struct invocation *invocation, gangway_call *(*ask)(struct invocation *invocation),
                 void (*print)(struct invocation *invocation, gangway_call *call))
{
    bool redraws = !flag_given(invocation, "json") && isatty(STDOUT_FILENO);
    for (;;) {
        gangway_call *call = ask(invocation);
        await_outcome(call, (struct waiting){.client = cluster_client(invocation)});
        require_success(call);
        printf("%s", redraws ? "\033[H\033[J" : "");
        print(invocation, call);
        gangway_call_free(call);
        printf("%s", redraws ? "" : "\n");
        if (fflush(stdout) != 0)
            leave(EXIT_DONE);
        sleep(EVERY_S);
    }
}
