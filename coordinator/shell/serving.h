/*
 * The core at work in the shell. All that arrives in one turn of the loop is given to it, and it
 * then takes one turn of its own just before the loop would sleep. Anything else that joins the
 * loop may read its state. The callbacks' `context` is the shell.
 */
#pragma once

#include "coordinator/shell/shell.h"

/* Makes an empty core, for coordinator_load. `overlap_us` is as in its options. */
struct coordinator *serving_make_core(struct shell *shell, int64_t overlap_us);

/* Once it is loaded. It is then the shell's. */
void serving_begin(struct shell *shell, struct coordinator *core);

/* Frees the core and closes all connections, as a crash would. */
void serving_end(struct shell *shell);

/* False, and does nothing, without a core or while its term is not confirmed. */
bool serving_take_turn(struct shell *shell);

void serving_check_store(struct shell *shell);
void serving_publish_promptly(struct shell *shell);

/* The core's batch is safe, or has failed. */
void serving_stored(struct shell *shell, const struct error *failure, int64_t took_us);
void serving_found(void *context, const struct history_found *found);

void serving_receive(void *context, uint32_t connection, struct principal principal,
                     struct bytes bytes);
void serving_disconnected(void *context, uint32_t connection, bool by_peer);

/* For the dashboard. */
struct coordinator *serving_settled_core(void *context);
bool serving_admits(void *context, struct principal principal);
