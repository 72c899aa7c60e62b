/* Turning structs into JSON, which takes far longer than filling them in, off the loop. */
#pragma once

#include "coordinator/http/chores.h"
#include "coordinator/http/replies.h"

/* The callee owns the response. */
typedef void printing_done(void *context, unsigned status, struct MHD_Response *response);

/*
 * Prints one object in which the pieces' lists are joined, and other fields have their last value
 * that is not null. It takes the pieces and their array, all for free().
 */
void printing_start(struct chores *chores, const struct schema *schema, void **pieces, size_t count,
                    printing_done *done, void *context);

/* The same for a copy of one value, as the answer to one request. */
void printing_answer(struct chores *chores, const struct schema *schema, const void *value,
                     struct visitor visitor);
