/* Making and reading the keys and values in etcd. */
#define SCHEMA_TABLES
#include "coordinator/heads/keys.h"

#include "common/memory.h"

#include <string.h>

const char *log_key(int64_t offset, struct arena *arena)
{
    return arena_format(arena, LOG_KEYS "%019lld", (long long)offset);
}

const char *end_key(int64_t term, struct arena *arena)
{
    return arena_format(arena, END_KEYS "%019lld", (long long)term);
}

struct bytes value_encode(const struct schema *schema, const void *value, struct arena *arena)
{
    struct buffer buffer = {0};
    codec_must_encode(schema, value, &buffer);
    struct bytes bytes = buffer_bytes(&buffer);
    bytes.data = (uint8_t *)arena_copy(arena, bytes.data, bytes.size);
    buffer_free(&buffer);
    return bytes;
}

/* It can go on rising. */
static bool is_count(int64_t value)
{
    return value >= 0 && value < INT64_MAX / 2;
}

static bool is_position(struct log_position position)
{
    return is_count(position.term) && is_count(position.offset);
}

bool term_decode(struct bytes bytes, struct arena *arena, struct term_record *record)
{
    return codec_decode(&term_record_schema, bytes, arena, record, NULL) && *record->leader &&
           is_count(record->term) && is_count(record->writes) && is_position(record->end) &&
           record->end.term <= record->term;
}

bool end_decode(struct bytes bytes, struct arena *arena, struct log_position *end)
{
    return codec_decode(&log_position_schema, bytes, arena, end, NULL) && is_position(*end);
}

bool chunk_decode(struct bytes bytes, struct arena *arena, struct log_chunk *chunk)
{
    return codec_decode(&log_chunk_schema, bytes, arena, chunk, NULL) && is_count(chunk->term) &&
           chunk->term >= chunk->previous_term;
}

bool member_decode(struct bytes bytes, struct arena *arena, struct member_record *record)
{
    return codec_decode(&member_record_schema, bytes, arena, record, NULL) &&
           is_position(record->position);
}

struct bytes answer_value(const struct etcd_answer *answer, const char *key)
{
    EACH (pair, answer->pairs)
        if (strcmp(pair->key, key) == 0)
            return pair->value;
    return (struct bytes){0};
}

bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

int position_compare(struct log_position a, struct log_position b)
{
    return COMPARE(a.term, b.term) ?: COMPARE(a.offset, b.offset);
}

struct log_position position_after(struct log_position start, const struct log_chunk *chunk)
{
    return (struct log_position){chunk->term,
                                 start.offset + (int64_t)chunk->bytes.size + CHUNK_OVERHEAD_BYTES};
}
