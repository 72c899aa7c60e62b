/*
 * Writes a rank's output to its --output file, on a thread of its own. A slow file slows the rank
 * down, and loses nothing. One on which a write has hung for a while is left behind, so that the
 * rank runs on, and is written again when it comes back.
 */
#pragma once

#include "agent/supervisor/board.h"

/* Called with why some output is missing from the file, on either thread. */
typedef void copy_trouble(void *context, const char *cause);

/* With a `socket`, the file is the one that the rank has sent on it, and the path is not opened. */
struct copy *copy_start(const struct rank_orders *orders, const char *path, int socket,
                        copy_trouble *trouble, void *context, struct error *error);

void copy_add(struct copy *copy, enum stream stream, const char *data, size_t size);

/* Returns when all is written, or the file hangs. */
void copy_finish(struct copy *copy);
