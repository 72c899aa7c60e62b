/*
 * Reads a write-ahead log as SQLite's file format describes it. Each frame's checksum continues
 * from that of the frame before. A transaction is synced before the next one begins, so a crash can
 * spoil only the last: a bad frame is damage if a later frame continues from a commit after it.
 */
#include "coordinator/shell/store_files.h"

#include "common/memory.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

enum {
    WAL_MAGIC = 0x377f0682, /* plus one where checksums are over big-endian words */
    MIN_PAGE_BYTES = 512,
    MAX_PAGE_BYTES = 65536,
};

/* In the file all fields are big-endian. */
struct checksum {
    uint32_t words[2];
};

struct wal_header {
    uint32_t magic;
    uint32_t version;
    uint32_t page_size;
    uint32_t checkpoint;
    uint32_t salts[2];
    struct checksum checksum;
};

struct frame_header {
    uint32_t page;
    uint32_t pages_after_commit; /* zero unless the frame ends a transaction */
    uint32_t salts[2];
    struct checksum checksum;
};

static struct checksum extend(const struct wal_header *header, struct checksum before,
                              const void *data, size_t size)
{
    bool big_endian = be32toh(header->magic) & 1;
    uint32_t sums[2] = {be32toh(before.words[0]), be32toh(before.words[1])};
    for (size_t i = 0; i < size / sizeof(uint32_t); i++) {
        uint32_t word;
        memcpy(&word, (const char *)data + i * sizeof(word), sizeof(word));
        sums[i % 2] += (big_endian ? be32toh(word) : le32toh(word)) + sums[1 - i % 2];
    }
    return (struct checksum){{htobe32(sums[0]), htobe32(sums[1])}};
}

static bool same(const uint32_t a[2], const uint32_t b[2])
{
    return a[0] == b[0] && a[1] == b[1];
}

static bool header_is_sound(const struct wal_header *header)
{
    struct checksum sum =
        extend(header, (struct checksum){0}, header, offsetof(struct wal_header, checksum));
    uint32_t page_size = be32toh(header->page_size);
    return (be32toh(header->magic) & ~1U) == WAL_MAGIC && page_size >= MIN_PAGE_BYTES &&
           page_size <= MAX_PAGE_BYTES && same(sum.words, header->checksum.words);
}

static bool frames_are_damaged(FILE *file, const struct wal_header *header)
{
    size_t page_size = be32toh(header->page_size);
    uint8_t *page = must_allocate(page_size, 1);
    struct frame_header previous = {.checksum = header->checksum};
    struct frame_header frame;
    bool broken = false;
    bool damaged = false;
    while (!damaged && fread(&frame, sizeof(frame), 1, file) && fread(page, page_size, 1, file)) {
        struct checksum sum =
            extend(header, previous.checksum, &frame, offsetof(struct frame_header, salts));
        sum = extend(header, sum, page, page_size);
        bool sound = same(frame.salts, header->salts) && same(sum.words, frame.checksum.words);
        damaged = broken && sound && previous.pages_after_commit != 0;
        broken |= !sound;
        previous = frame;
    }
    free(page);
    return damaged;
}

bool wal_is_damaged(const char *path)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    struct wal_header header;
    bool damaged = false;
    /* The header is synced before any frame is written. */
    if (fread(&header, sizeof(header), 1, file))
        damaged = header_is_sound(&header) ? frames_are_damaged(file, &header) : fgetc(file) != EOF;
    fclose(file);
    return damaged;
}
