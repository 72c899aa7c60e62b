/*
 * Changes to a value that are guided by its schema. Changing encoded bytes seldom leaves a message
 * that has the right ids, epoch and session, so alone it would test little but the decoder.
 */
#pragma once

#include "protocol/codec.h"

/* The fuzzer's input, read from the front. Past its end come zeros. */
uint8_t draw_byte(struct bytes *input);
uint32_t draw_below(struct bytes *input, uint32_t count);
#define DRAW_FROM(input, array) ((array)[draw_below((input), COUNT_OF(array))])

/* Changes one field, at any depth. Lists are changed in place; what is new is in `arena`. */
void mutate(struct bytes *input, const struct schema *schema, void *value, struct arena *arena);

/* Overwrites some encoded bytes, or cuts them short. At least one is left. */
void corrupt(struct bytes *input, struct buffer *buffer);
