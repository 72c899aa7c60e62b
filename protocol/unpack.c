/*
 * Bytes to msgpack objects. msgpack-c allocates for a container from the count that it declares, so
 * five bytes could reserve gigabytes. A first pass proves that everything declared is there.
 */
#include "protocol/codec.h"

/* What follows a first byte from 0xc0 up. */
struct format {
    uint8_t length_bytes; /* the size of a big-endian number n */
    uint8_t fixed_bytes;  /* then this many bytes, */
    uint8_t objects_each; /* and n times this many objects, or else n more bytes */
};

static const struct format FORMATS[0x20] = {
    [0x04] = {1, 0, 0},  [0x05] = {2, 0, 0}, [0x06] = {4, 0, 0}, [0x07] = {1, 1, 0},
    [0x08] = {2, 1, 0},  [0x09] = {4, 1, 0}, [0x0a] = {0, 4, 0}, [0x0b] = {0, 8, 0},
    [0x0c] = {0, 1, 0},  [0x0d] = {0, 2, 0}, [0x0e] = {0, 4, 0}, [0x0f] = {0, 8, 0},
    [0x10] = {0, 1, 0},  [0x11] = {0, 2, 0}, [0x12] = {0, 4, 0}, [0x13] = {0, 8, 0},
    [0x14] = {0, 2, 0},  [0x15] = {0, 3, 0}, [0x16] = {0, 5, 0}, [0x17] = {0, 9, 0},
    [0x18] = {0, 17, 0}, [0x19] = {1, 0, 0}, [0x1a] = {2, 0, 0}, [0x1b] = {4, 0, 0},
    [0x1c] = {2, 0, 1},  [0x1d] = {4, 0, 1}, [0x1e] = {2, 0, 2}, [0x1f] = {4, 0, 2},
};

static bool is_one_whole_object(struct bytes bytes, size_t most_parts)
{
    uint64_t offset = 0;
    uint64_t declared = 1;
    for (uint64_t seen = 0; seen < declared; seen++) {
        if (offset >= bytes.size || declared > most_parts)
            return false;
        uint8_t first = bytes.data[offset++];
        struct format format = {0};
        uint64_t n = 0;
        if (first >= 0xc0 && first < 0xe0) {
            format = FORMATS[first - 0xc0];
        } else if (first >= 0xa0 && first < 0xc0) {
            n = first & 0x1fU;
        } else if (first >= 0x80 && first < 0xa0) {
            n = first & 0x0fU;
            format.objects_each = first < 0x90 ? 2 : 1;
        }
        if (format.length_bytes > bytes.size - offset)
            return false;
        for (int i = 0; i < format.length_bytes; i++)
            n = n << 8 | bytes.data[offset++];
        declared += n * format.objects_each;
        offset += format.fixed_bytes + (format.objects_each ? 0 : n);
    }
    return offset == bytes.size;
}

bool codec_unpack(struct bytes bytes, size_t most_parts, msgpack_unpacked *unpacked,
                  struct error *error)
{
    if (!is_one_whole_object(bytes, most_parts))
        return fail(error, ERROR_INVALID, "not one whole msgpack value of at most %zu parts",
                    most_parts);
    msgpack_unpacked_init(unpacked);
    if (msgpack_unpack_next(unpacked, (const char *)bytes.data, bytes.size, NULL) ==
        MSGPACK_UNPACK_SUCCESS)
        return true;
    msgpack_unpacked_destroy(unpacked);
    return fail(error, ERROR_INVALID, "malformed or too deeply nested msgpack");
}
