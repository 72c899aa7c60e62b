/*
 * Structs with a schema, to and from msgpack. A struct is a map from field names to values, without
 * its zero fields; a union is a map of at most one entry. Unknown fields are skipped, and within
 * a strict struct (schema.h) also reported.
 */
#pragma once

#include "protocol/schema.h"

#include <msgpack.h>

/* Bytes that grow. A zeroed one is empty. */
struct buffer {
    msgpack_sbuffer packed;
    bool failed; /* memory ran out */
};

struct bytes buffer_bytes(const struct buffer *buffer);
bool buffer_append(struct buffer *buffer, struct bytes bytes); /* false if memory ran out */
void buffer_free(struct buffer *buffer);

/* Replaces the buffer's contents. Fails only when memory runs out. */
bool codec_encode(const struct schema *schema, const void *value, struct buffer *out,
                  struct error *error);

/* The same, for the daemons, which abort then. */
void codec_must_encode(const struct schema *schema, const void *value, struct buffer *out);

/*
 * Any bytes are safe to decode, in memory proportional to their number: a stored record is never
 * too large to be read. What `value` points to afterwards is all in `arena`.
 */
bool codec_decode(const struct schema *schema, struct bytes bytes, struct arena *arena, void *value,
                  struct error *error);

/* The halves of those two, for a caller that puts something around the struct. */
msgpack_packer codec_begin(struct buffer *out);
void codec_pack(msgpack_packer *packer, const struct schema *schema, const void *value);

/* On success the caller destroys `unpacked`, which points into `bytes`. */
bool codec_unpack(struct bytes bytes, size_t most_parts, msgpack_unpacked *unpacked,
                  struct error *error);
bool codec_read(const struct schema *schema, const msgpack_object *object, size_t most_bytes,
                struct arena *arena, void *value, struct error *error);
