/* Random values of any schema, and their comparison, written apart from the codec and the copier.
 */
#pragma once

#include "protocol/schema.h"

void *random_value(const struct schema *schema, uint64_t seed, struct arena *arena);

/* `decoded` is also held to the promise that its texts are never NULL. */
bool values_equal(const struct schema *schema, const void *original, const void *decoded);
