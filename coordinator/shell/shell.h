/* The parts of a running coordinator. The loop's thread owns them all. */
#pragma once

#include "coordinator/core/coordinator.h"
#include "coordinator/http/server.h"
#include "coordinator/shell/power_off.h"
#include "coordinator/shell/store.h"
#include "coordinator/shell/writer.h"
#include "protocol/transport/server.h"

struct shell {
    struct coordinator_settings settings; /* also for a restart, which keeps ports and store */
    struct ev_loop *loop;
    struct credentials *credentials;
    struct server *server;
    struct http_server *http;
    struct askers askers;
    struct power_switch power;
    struct process_metrics metrics;
    struct store *store;
    struct writer *writer;
    struct error store_error; /* of the newest failed write */
    bool store_fails;
    bool stopping;
    struct error failure; /* for which it stops, if any */

    struct head *head; /* NULL unless this is one of several heads */

    struct coordinator *core; /* NULL on a head that does not lead */
    struct coordinator_io io;
    int64_t room_checked_us;
    bool turn_due;
    ev_timer alarm;
};

/* Ends the loop, and so the process. `failure` may be NULL. */
static inline void shell_stop(struct shell *shell, const struct error *failure)
{
    shell->stopping = true;
    if (failure)
        shell->failure = *failure;
    ev_break(shell->loop, EVBREAK_ALL);
}
