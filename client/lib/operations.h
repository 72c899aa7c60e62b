/* The forms that operations on nodes, groups and jobs share. */
#pragma once

#include "client/lib/client.h"
#include "client/lib/specs.h"

/* For an operation that takes `by_id`, or `by_reference`. `what` is as for convert_id. */
gangway_call *start_by_id(gangway_client *client, enum operation_kind kind, const char *what,
                          const char *id);
gangway_call *start_by_reference(gangway_client *client, enum operation_kind kind,
                                 const char *reference, result_handler *on_result);

/* The handler of the calls that start_listing makes. */
void listing_take_page(gangway_call *call, const struct result *result);

/* Gathers every page. `states` are those that the filter may name. */
gangway_call *start_listing(gangway_client *client, enum operation_kind kind,
                            const struct gangway_filter *filter,
                            const struct gangway_filter_extras *given,
                            const struct text_list *states);

/* The answer that an agent gave, or NULL with `refusal` saying why there is none of this kind. */
const struct answer *answer_in(const struct result *result, enum answer_kind kind,
                               struct refusal *refusal);
