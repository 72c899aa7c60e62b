/*
 * A job's output and input. The work is done by subcalls: calls that the library makes for itself,
 * whose handlers run on the background thread. Everything here needs the client's lock held.
 */
#pragma once

#include "client/lib/operations.h"

/* One node's share of the attempt that is being read. */
struct source {
    const char *node;
    struct output_cursor_list cursors; /* owned */
    struct maybe_int tail;             /* until the node has first answered */
    bool asked;
    bool done;
    bool told_trouble;
    int64_t heard_us;
};

struct gangway_streams {
    gangway_client *client;
    struct id job;
    struct maybe_int rank;
    unsigned flags;
    struct maybe_int tail; /* for the first attempt that is read, unless that was waited for */
    struct chain subcalls;
    bool over;           /* nothing more will arrive, */
    struct error ending; /* and why, if that is a failure */

    int64_t sought;               /* the attempt to read next, or GANGWAY_NEWEST */
    struct attempt_view *attempt; /* the latest one found; owned */
    struct {
        struct source *items;
        uint32_t count;
    } sources; /* none between attempts */
    uint32_t sources_left;
    struct chain pieces;
    size_t pieces_bytes;
    struct chain reads;

    struct {
        struct chain writes;
        size_t first_taken; /* of the first write's bytes */
        int64_t offset;     /* in this attempt's input */
        struct buffer kept; /* all that attempts have taken, for the next one */
        bool forgotten;     /* there was too much to keep */
        bool by_attempt;    /* the caller writes to each attempt, so nothing is kept */
        bool asked;
        bool closed; /* this attempt reads no more */
        bool ended;  /* the caller has no more */
        bool resized;
        uint16_t rows;
        uint16_t columns;
    } input;
};

/* streams.c */
/* Gives the piece, or NULL if the streams are over. */
struct piece *streams_add(gangway_streams *streams, enum gangway_piece_kind kind, uint32_t rank,
                          const void *data, size_t size);
void streams_end(gangway_streams *streams, enum error_code code, const char *message);

/* NULL, with the streams ended, if it cannot be sent. */
gangway_call *subcall_start(gangway_streams *streams, const struct operation *operation,
                            result_handler *on_result, void *context);

/* The subcall's streams. If they were closed meanwhile it is NULL, and the subcall is finished. */
gangway_streams *subcall_streams(gangway_call *subcall);

/* Finishes the subcall and advances its streams. */
void subcall_finish(gangway_streams *streams, gangway_call *subcall);
void subcall_retry(gangway_call *subcall);

/* output.c */
void output_seek(gangway_streams *streams);
void output_advance(gangway_streams *streams);
void output_drop_sources(gangway_streams *streams);

/* input.c */
void input_begin_attempt(gangway_streams *streams);
void input_advance(gangway_streams *streams);
