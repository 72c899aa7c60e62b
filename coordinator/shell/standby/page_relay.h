/*
 * The dashboard and /metrics on one of several heads. A standby asks the leader over the cluster's
 * own connection, since a dashboard usually listens only on its own machine. Keys are checked
 * there.
 */
#pragma once

#include "common/chain.h"
#include "coordinator/shell/shell.h"

/* A zeroed one with its shell is ready. */
struct page_relay {
    struct shell *shell;
    struct chain errands;
};

/* `leader` is empty if there is none. `done` comes from the loop. */
void page_relay_ask(struct page_relay *relay, const char *leader, const char *target,
                    raw_done *done, void *asker);

/* The leader's side. */
void page_relay_serve(struct shell *shell, uint32_t connection, const char *target);

/* Answers all that wait. */
void page_relay_give_up(struct page_relay *relay);
