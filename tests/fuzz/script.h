/*
 * A fuzzer's input, played as the story of a small cluster: calls, faults, restarts and the passing
 * of time. Any bytes are a story. Each adds a mischief of its own.
 */
#pragma once

#include "tests/fuzz/mutate.h"
#include "tests/unit/coordinator/world/world.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is left of the story. */
extern struct bytes script;

/*
 * `mischief` is one of the things that the story can do. Unless it damages the store, the
 * coordinator must always be able to start on what it wrote.
 */
void script_play(struct bytes input, void (*mischief)(void), bool damages_store);

/* Mutates or corrupts one of the next few messages that go that way. */
void script_tamper(enum direction direction);

/* Mutates a few fields, or corrupts a message, as the story says. */
void script_mutate(const struct schema *schema, void *value, struct arena *arena);
void script_garble(struct buffer *message);

/* A sound call, of any kind. It is in `arena`. */
struct operation script_operation(struct arena *arena);
