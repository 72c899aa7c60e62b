/*
 * A head as one of several: the shell around coordinator/heads. It carries that machine's orders
 * out on etcd, the store and the core, and tells peers who leads.
 */
#pragma once

#include "coordinator/shell/shell.h"

/* Opens the shell's store. The shell listens by then, and starts its writer next. */
struct head *head_start(struct shell *shell, struct error *error);

/* Before the loop sleeps, and again after each turn of the core. */
void head_turn(struct head *head);

/* Whether it leads, follows, or at least knows why not. Otherwise `why` says what it waits for. */
bool head_has_settled(struct head *head, struct error *why);

/* Why it can neither lead nor follow, or empty. Valid until its next turn. */
const char *head_trouble(struct head *head);

/* Whether the cluster's log knows this store, or is about to fill it. */
bool head_has_joined(struct head *head);

/* Whether the core may take a turn. */
bool head_is_confirmed(const struct head *head, struct instant now);

/* As the core's `store` and `search`. */
void head_append(struct head *head, const struct record_change *changes, size_t count);
void head_search(struct head *head, const struct history_search *search);

/* The writer's outcome. */
void head_written(struct head *head, const struct error *failure);

/* True if that was all that the request needs; otherwise it is for the core. */
bool head_take_request(struct head *head, uint32_t connection, struct principal principal,
                       struct bytes bytes);
void head_disconnected(struct head *head, uint32_t connection);

void head_tell_of_shutdown(struct head *head);

/* For `restart --no-etcd`. The second closes the log, and is to be called until that is done. */
bool head_may_leave(struct head *head, struct error *error);
bool head_leave(struct head *head, struct error *error);

/* Before the dashboard closes. Accepts NULL. */
void head_stop(struct head *head);
