/*
 * Questions that a client puts to an agent, and the answers. The coordinator only relays them. They
 * are not numbered with the commands and may be lost, so each is safe to ask again.
 */
#pragma once

#include "protocol/usage.h"

enum {
    MAX_OUTPUT_ANSWER_BYTES = 256 << 10,
    MAX_NOTE_BYTES = 8 << 20,
    MAX_QUERY_WAIT_MS = 5000, /* an agent answers by then, if only with nothing */
};

/* clang-format off */
SCHEMA_ENUM(stream, (STREAM_OUT, "stdout"), (STREAM_ERR, "stderr"));

SCHEMA_STRUCT(output_cursor,
    (COUNT, rank, MAX_BUNDLES),
    (ENUM, stream, stream),
    (INT, offset, ),
    (INT, lines_back, ), /* the place that is sought is this many line ends before the offset */
    (INT, enough, ));    /* if not zero, nothing more is wanted once the offset is this far */

/*
 * What this node's ranks of one attempt wrote. A stream without a cursor is read from its start.
 * With `tail`, or while a cursor has lines to go back, the answer has its new cursor, and no chunk.
 */
SCHEMA_STRUCT(read_output,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (MAYBE_INT, rank, ),
    (LIST, cursors, output_cursor),
    (BOOL, wait, ),       /* hold the answer until there is output or the ranks have ended */
    (MAYBE_INT, tail, ),  /* seek the last so many lines of each stream */
    (TEXT, account, MAX_NAME_BYTES)); /* set by the coordinator: only output that this one made */

/* Standard input for rank 0. Bytes before the offset that the agent has reached are skipped. */
SCHEMA_STRUCT(write_input,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (INT, offset, ),
    (BYTES, data, ),
    (BOOL, end, ),             /* close it after these bytes */
    (COUNT, rows, UINT16_MAX), /* if not zero, the terminal's new size */
    (COUNT, columns, UINT16_MAX));

/* To this node's running ranks of one attempt. A repeat of an id sends nothing. */
SCHEMA_STRUCT(send_signal,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (ID, id, ),
    (COUNT, signal, MAX_SIGNAL),
    (MAYBE_INT, rank, ));

/*
 * The MPI servers of an attempt's nodes talk through a bulletin on the node of rank 0: a list of
 * notes that each reads from the start, and so in the same order. An author numbers its notes from
 * 1, and posts one when the one before has been taken; a repeat adds nothing.
 */
SCHEMA_STRUCT(note, (COUNT, author, MAX_BUNDLES), (INT, number, ), (BYTES, data, ));
SCHEMA_STRUCT(post_note, (ID, job, ), (COUNT, attempt, UINT32_MAX), (STRUCT, note, note));

/* The answer is held until there are notes after the first `known`. */
SCHEMA_STRUCT(read_notes,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (COUNT, known, UINT32_MAX));

SCHEMA_STRUCT(inspect, (COUNT, most_labels, UINT32_MAX));

SCHEMA_UNION(question, QUESTION_NONE,
    (QUESTION_INSPECT, inspect, inspect),
    (QUESTION_READ_OUTPUT, read_output, read_output),
    (QUESTION_WRITE_INPUT, write_input, write_input),
    (QUESTION_SEND_SIGNAL, send_signal, send_signal),
    (QUESTION_POST_NOTE, post_note, post_note),
    (QUESTION_READ_NOTES, read_notes, read_notes));

/* One that begins past its cursor, and may be empty, follows bytes that were not kept. */
SCHEMA_STRUCT(output_chunk,
    (COUNT, rank, MAX_BUNDLES),
    (ENUM, stream, stream),
    (INT, offset, ),
    (BYTES, data, ),
    (INT, stream_size, ));

SCHEMA_STRUCT(output,
    (LIST, chunks, output_chunk),
    (LIST, cursors, output_cursor),
    (BOOL, more, ),                        /* more is there to be read at once */
    (BOOL, finished, ),                    /* the ranks have ended, and this is the last of it */
    (TEXT, trouble, MAX_SENTENCE_BYTES));  /* why some output could not be kept */

SCHEMA_STRUCT(input_taken,
    (INT, offset, ),   /* where to go on */
    (BOOL, closed, )); /* the rank reads no more */

SCHEMA_STRUCT(signal_sent, (COUNT, ranks, MAX_BUNDLES));

SCHEMA_STRUCT(note_page, (LIST, items, note)); /* empty in the answer to a post */

SCHEMA_STRUCT(group_label, (TEXT, name, 2 * MAX_NAME_BYTES), (REAL, total, ), (REAL, available, ));

SCHEMA_STRUCT(agent_view,
    (ENUM, enforcement, enforcement),
    (TEXT, enforcement_reason, MAX_SENTENCE_BYTES), /* why it is not by cgroup */
    (MAP, available, resource),
    (MAP, group_resources, group_label),
    (COUNT, groups_left_out, UINT32_MAX)); /* whose labels were past most_labels */

SCHEMA_UNION(answer, ANSWER_NONE,
    (ANSWER_REFUSAL, refusal, refusal),
    (ANSWER_AGENT, agent, agent_view),
    (ANSWER_OUTPUT, output, output),
    (ANSWER_INPUT, input, input_taken),
    (ANSWER_SIGNAL, signal, signal_sent),
    (ANSWER_NOTES, notes, note_page));
/* clang-format on */

/* The job that a question concerns, or no id if it concerns none. */
struct id question_job(const struct question *question);
