/*
 * A finished call's result as the protocol's structs. The shared library does not export this: it
 * is for the `gangway` command, which is built from the same objects. A result lasts as long as its
 * call.
 */
#pragma once

#include "client/include/gangway.h"
#include "protocol/client_messages.h"

/* clang-format off */
/* What gangway_job_signal gives. */
SCHEMA_STRUCT(signal_view,
    (ID, id, ),
    (COUNT, attempt, UINT32_MAX),
    (COUNT, signal, MAX_SIGNAL),
    (COUNT, ranks, MAX_BUNDLES));

/* What gangway_backup gives. */
SCHEMA_STRUCT(backup_view, (TEXT, file, MAX_PATH_BYTES), (INT, bytes, ));

/* The items that gangway_job_cancel_all gives. */
SCHEMA_STRUCT(cancelled_job, (ID, id, ), (TEXT, name, MAX_NAME_BYTES));
SCHEMA_STRUCT(cancelled_page, (LIST, items, cancelled_job));
/* clang-format on */

/* NULL unless the call has finished with a result of this schema. */
const void *call_result(const gangway_call *call, const struct schema *schema);
#define CALL_RESULT(call, type) ((const struct type *)call_result((call), &type##_schema))

/* Whether a read's piece says that some of a rank's standard output cannot be had. */
bool call_lost_stdout(const gangway_call *read);

/* Visits the items of a listing that has succeeded. */
typedef void item_visitor(const void *item, void *context);
void call_visit_items(const gangway_call *call, item_visitor *visit, void *context);

/* Visits and drops those of a listing's pages that have come so far. False if there were none. */
bool call_take_early_items(gangway_call *call, item_visitor *visit, void *context);
