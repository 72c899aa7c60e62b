/* How each kind of record is laid out on disk. */
#pragma once

#include "protocol/schema.h"

/* For an `enum record_kind`. */
const struct schema *stored_schema(int kind);
