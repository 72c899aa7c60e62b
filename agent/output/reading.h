/* Reads one attempt's kept output. It keeps no state, so it goes on across restarts of anything. */
#pragma once

#include "protocol/queries.h"

/* Up to MAX_OUTPUT_ANSWER_BYTES, shared fairly among the streams that have something new. */
struct output read_segments(int folder, const struct read_output *request, struct arena *arena);
