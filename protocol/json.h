/* Structs with a schema as JSON, by the table in schema.h. Nothing here aborts. */
#pragma once

#include "protocol/schema.h"

#include <jansson.h>

/* For Jansson's dump functions: 0.57 prints as 0.57, and no text can garble a terminal. */
#define JSON_DUMP_FLAGS (JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII | JSON_ENCODE_ANY)

/* A new reference, or NULL when memory runs out. A union is an object of at most one entry. */
json_t *schema_to_json(const struct schema *schema, const void *value);

/* That object's entry `name` alone, or NULL. */
json_t *schema_field_to_json(const struct schema *schema, const void *value, const char *name);
