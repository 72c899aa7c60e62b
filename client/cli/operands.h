/* Operands that name nodes, groups or jobs: finding their ids, and changing each of them. */
#pragma once

#include "client/cli/cluster.h"

#include <jansson.h>

typedef gangway_call *operation_on(gangway_client *client, const char *target);

/* What an operand names, and how to show one. */
struct noun {
    operation_on *show;
    const struct schema *view;
    size_t id_offset; /* in the view */
};
extern const struct noun NODE, GROUP, JOB;

/* The id of what `reference` names. */
const char *resolve(struct invocation *invocation, const struct noun *noun, const char *reference);

/* The ids of what the operands name. If any is unknown it quits, before anything is changed. */
struct text_list resolve_operands(struct invocation *invocation, const struct noun *noun);

/* A call for each target, all started before any is waited for. */
gangway_call **start_each(struct invocation *invocation, operation_on *operation,
                          const struct text_list *targets);

/* Prints the only item of `results` as JSON, or else the array. Releases it. */
void print_results(json_t *results);

/* What `show` gives after a change, or only the id if that cannot be had. Frees the call. */
json_t *json_after_change(const struct noun *noun, gangway_call *show, const char *id);

/* Makes the change to what each operand names, and prints "DONE NAME", or with --json shows it. */
int change_operands(struct invocation *invocation, const struct noun *noun, operation_on *change,
                    const char *done);

/* The same in two steps, between which the caller starts a call for each of the ids. */
struct changes {
    const struct noun *noun;
    struct text_list ids;
    const char **endings; /* the state of each job that had already ended, or NULL */
};
struct changes changes_look_up(struct invocation *invocation, const struct noun *noun,
                               const struct text_list *references);
int changes_report(struct invocation *invocation, const struct changes *changes,
                   gangway_call **calls, const char *done);
