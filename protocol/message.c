/* The envelope to bytes and back, with the limits of a message. */
#define SCHEMA_TABLES
#include "protocol/message.h"

#include <string.h>

enum {
    /* An empty map of one byte decodes to a whole struct, so the decoded size is limited too. */
    MAX_MESSAGE_PARTS = 4 << 20,
    MAX_DECODED_BYTES = 128 << 20,
};

static bool check_size(size_t size, struct error *error)
{
    return size <= MAX_MESSAGE_BYTES ||
           fail(error, ERROR_INVALID, "a message of %zu bytes is past the limit of %d MiB", size,
                MAX_MESSAGE_BYTES >> 20);
}

bool message_encode(struct id sender, const struct message *body, struct buffer *out,
                    struct error *error)
{
    msgpack_packer packer = codec_begin(out);
    msgpack_pack_array(&packer, 3);
    msgpack_pack_int(&packer, PROTOCOL_VERSION);
    msgpack_pack_bin_with_body(&packer, sender.bytes, ID_BYTES);
    codec_pack(&packer, &message_schema, body);
    return out->failed ? fail_no_memory(error) : check_size(out->packed.size, error);
}

static bool read_envelope(const msgpack_object *object, struct arena *arena,
                          struct envelope *envelope, struct error *error)
{
    if (object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size != 3)
        return fail(error, ERROR_INVALID, "not a Gangway message");
    const msgpack_object *parts = object->via.array.ptr;
    if (parts[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER || parts[0].via.u64 > INT32_MAX ||
        parts[1].type != MSGPACK_OBJECT_BIN || parts[1].via.bin.size != ID_BYTES)
        return fail(error, ERROR_INVALID, "not a Gangway message");
    envelope->version = parts[0].via.i64;
    memcpy(envelope->sender.bytes, parts[1].via.bin.ptr, ID_BYTES);
    if (envelope->version != PROTOCOL_VERSION)
        return fail(
            error, ERROR_VERSION,
            "the coordinator speaks protocol %d and this program speaks %d: upgrade Gangway "
            "on %s",
            (int)envelope->version, PROTOCOL_VERSION,
            envelope->version > PROTOCOL_VERSION ? "this machine" : "the head");
    return codec_read(&message_schema, &parts[2], MAX_DECODED_BYTES, arena, &envelope->body, error);
}

bool message_decode(struct bytes bytes, struct arena *arena, struct envelope *envelope,
                    struct error *error)
{
    msgpack_unpacked unpacked;
    if (!check_size(bytes.size, error) || !codec_unpack(bytes, MAX_MESSAGE_PARTS, &unpacked, error))
        return false;
    bool read = read_envelope(&unpacked.data, arena, envelope, error);
    msgpack_unpacked_destroy(&unpacked);
    return read;
}
