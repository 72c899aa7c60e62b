/*
 * Questions that leave something behind, so that a repeat can be recognised: the signals that an
 * attempt's ranks were sent, and its bulletin. Both are kept until its leases are forgotten, which
 * is when its ranks have ended on every node.
 */
#pragma once

#include "agent/core/handover.h"

void attempt_send_signal(struct agent *agent, const struct send_signal *send, struct answer *out);

void attempt_post_note(struct agent *agent, const struct post_note *post, struct answer *out);

/* False if there is no new note yet. */
bool attempt_read_notes(struct agent *agent, const struct read_notes *read, struct arena *arena,
                        struct answer *out);

/* Call it when leases have been forgotten. */
void attempt_memories_prune(struct agent *agent);

/* For a restart. The attempt's leases are taken over first. */
struct handed_attempt_list attempt_memories_hand_over(const struct agent *agent,
                                                      struct arena *arena);
void attempt_memory_take_over(struct agent *agent, const struct handed_attempt *handed);
