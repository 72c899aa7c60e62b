/* A command's one connection to the cluster, and its results as Jansson values. */
#pragma once

#include "client/cli/command.h"

#include <jansson.h>

/* Connects by `cluster_flags`, or by these options. Later calls give the same client. */
gangway_client *cluster_client(const struct invocation *invocation);
gangway_client *cluster_open(const struct gangway_options *options);

/* Gives up what the command owns. Any thread may call it. */
void cluster_disconnect(void);

int status_for(enum gangway_code code);

/* Waits for a call that is answered at once. Quits if the coordinator stays away for long. */
enum gangway_code await_answer(gangway_call *call);

/* Quits with a finished call's failure, if it has one. */
void require_success(gangway_call *call);

/* The result of a finished call, for the caller to release. */
json_t *result_of(gangway_call *call);

/* These await the answer, quit on a failure, and free the call. */
void confirm(gangway_call *call);
json_t *fetch(gangway_call *call);

/* Visits a listing's items, of which only one at a time is in memory as a Jansson value. */
void fetch_each(gangway_call *call, void (*visit)(json_t *item, void *context), void *context);

/* gangway_group_show, gangway_job_show or gangway_node_show; and a change to what they show. */
typedef gangway_call *operation_on(gangway_client *client, const char *target);

/* The id of what `reference` names. */
const char *resolve(struct invocation *invocation, operation_on *show, const char *reference);

/* The ids of what the operands name. If any is unknown it quits, before anything is changed. */
struct text_list resolve_operands(struct invocation *invocation, operation_on *show);

/* Prints the only item of `results` as JSON, or else the array. Releases it. */
void print_results(json_t *results);

/* Makes the change to what each operand names, and prints "DONE NAME", or with --json shows it. */
int change_operands(struct invocation *invocation, operation_on *show, operation_on *change,
                    const char *done);
