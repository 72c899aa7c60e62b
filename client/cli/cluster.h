/* A command's one connection to the cluster, and its calls that are answered at once. */
#pragma once

#include "client/cli/command.h"
#include "client/lib/results.h"

/* Connects by `cluster_flags`, or by these options. Later calls give the same client. */
gangway_client *cluster_client(const struct invocation *invocation);
gangway_client *cluster_open(const struct gangway_options *options);

/* Waits for the answer. Quits if the coordinator stays away for long. */
enum gangway_code await_answer(gangway_call *call);

/*
 * The result of a `show` that follows a change, or NULL after a complaint. It never quits: a script
 * that took the change for failed would make it again.
 */
const void *await_view_of_change(gangway_call *show, const struct schema *schema);

/* Quits with a finished call's failure, if it has one. */
void require_success(gangway_call *call);

/* For a finished call that lacks the result that it should have. */
_Noreturn void quit_without_result(gangway_call *call);

/* Awaits the answer, quits on a failure, and frees the call. */
void confirm(gangway_call *call);

/* Awaits the answer, and quits on a failure. The result lasts as long as the call. */
const void *await_result(gangway_call *call, const struct schema *schema);

/* The same, but the result is copied into the arena, and the call freed. */
const void *fetch(gangway_call *call, const struct schema *schema, struct arena *arena);
#define FETCH(call, type, arena) ((const struct type *)fetch((call), &type##_schema, (arena)))
