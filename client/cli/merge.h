/*
 * Merges the streams of many ranks into one file, so that no two lines are mixed. No I/O.
 *
 * A line ends with a newline or a carriage return. An unfinished one is shown at once, since it may
 * be a prompt, and then has the file to itself while the other streams are held back. If it stays
 * unfinished for too long it is broken with a newline: the only byte ever added, besides tags.
 */
#pragma once

#include "common/chain.h"
#include "common/memory.h"

enum {
    /* Past this much held back, a line is broken however little the others have waited. */
    MAX_HELD_BYTES = 256 << 20,
};

struct merger {
    /* Set by the caller; the rest starts zeroed. */
    void (*write)(void *context, const char *data, size_t size);
    void *context;
    bool alone;  /* there is one rank, so nothing need be held */
    bool tagged; /* each line begins with "[RANK] " */
    int64_t patience_ms;

    VECTOR(struct writer *) writers;
    struct chain waiting; /* those that hold bytes, longest first */
    size_t held_bytes;
    struct writer *last;
    enum {
        LINE_FRESH,
        LINE_RETURNED, /* after a carriage return */
        LINE_OPEN,
    } line;
    bool redrawn;    /* the open line follows a carriage return, as a progress bar does */
    int64_t busy_ms; /* when the open line last grew by much */
};

/* `stream` is 0 or 1. `now_ms` should not count time that `write` has blocked. */
void merger_add(struct merger *merger, uint32_t rank, int stream, const char *data, size_t size,
                int64_t now_ms);

/* Call it now and then, so that held lines come out. */
void merger_advance(struct merger *merger, int64_t now_ms);

/* Breaks an unfinished line, so that the caller can write one of its own. */
void merger_break_line(struct merger *merger);

/* Writes all that is held and frees it. The merger can be used again. */
void merger_flush(struct merger *merger);
