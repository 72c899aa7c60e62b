/*
 * The keys in etcd, whose values are msgpack:
 *
 *   term            who leads, and where the log ends. Every write of a leader replaces it, in a
 *                   transaction that compares it with what that leader wrote last.
 *   log/OFFSET      a chunk of a batch. Those from the log's end on do not count yet.
 *   ends/TERM       where the batches of an earlier term end. A store that stands anywhere else in
 *                   that term, or in a term without this key, may hold what the log lacks.
 *   heads/ADDRESS   how far that head's store has come. It writes this every second.
 */
#pragma once

#include "coordinator/heads/election.h"
#include "protocol/codec.h"

#define TERM_KEY "term"
#define LOG_KEYS "log/"
#define LOG_KEYS_END "log0"
#define END_KEYS "ends/"
#define END_KEYS_END "ends0"
#define MEMBER_KEYS "heads/"
#define MEMBER_KEYS_END "heads0"

enum {
    MOST_ADDRESS_BYTES = 300,
    CHUNK_OVERHEAD_BYTES = 256, /* counted in offsets, so that they tell the log's size in etcd */
};

/* clang-format off */
SCHEMA_DESCRIBE(log_position, (INT, term, ), (INT, offset, ));

SCHEMA_STRUCT(term_record,
    (INT, term, ),
    (TEXT, leader, MOST_ADDRESS_BYTES),
    (INT, writes, ),             /* in this term, so that each one shows */
    (STRUCT, end, log_position), /* of the last whole batch */
    (BOOL, loading, ),           /* the leader has appended nothing yet */
    (BOOL, closed, ));

SCHEMA_STRUCT(log_chunk,
    (INT, term, ),
    (INT, previous_term, ), /* of the chunk before it */
    (BOOL, last, ),         /* of its batch */
    (BYTES, bytes, ));

SCHEMA_STRUCT(member_record,
    (STRUCT, position, log_position), /* zero if it needs a copy */
    (BOOL, needs_copy, ),
    (INT, beat, ));                   /* another each time */
/* clang-format on */

const char *log_key(int64_t offset, struct arena *arena);
const char *end_key(int64_t term, struct arena *arena);
struct bytes value_encode(const struct schema *schema, const void *value, struct arena *arena);

/* Each is false for what no head could have written. */
bool term_decode(struct bytes bytes, struct arena *arena, struct term_record *record);
bool end_decode(struct bytes bytes, struct arena *arena, struct log_position *end);
bool chunk_decode(struct bytes bytes, struct arena *arena, struct log_chunk *chunk);
bool member_decode(struct bytes bytes, struct arena *arena, struct member_record *record);

/* The empty bytes if the answer lacks that key. */
struct bytes answer_value(const struct etcd_answer *answer, const char *key);
bool bytes_equal(struct bytes a, struct bytes b);

/* By term, and then by offset. */
int position_compare(struct log_position a, struct log_position b);
struct log_position position_after(struct log_position start, const struct log_chunk *chunk);
