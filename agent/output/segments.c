#include "agent/output/segments.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    RESERVED_PART = 16, /* of the disk */
    MAX_RESERVED_BYTES = 32 << 20,
};

struct segment_name segment_name(struct segment segment)
{
    struct segment_name name;
    int length = snprintf(name.text, sizeof(name.text), "%u.%.6s", segment.rank,
                          stream_names.items[segment.stream]);
    if (segment.start)
        snprintf(name.text + length, sizeof(name.text) - (size_t)length, ".%lld",
                 (long long)segment.start);
    return name;
}

/* Only a name that segment_name would give is one. */
static bool parse_name(const char *name, struct segment *segment)
{
    unsigned long rank = strtoul(name, NULL, 10);
    const char *last_dot = strrchr(name, '.');
    long long start = last_dot ? strtoll(last_dot + 1, NULL, 10) : 0;
    *segment =
        (struct segment){(uint32_t)rank, strstr(name, "err") ? STREAM_ERR : STREAM_OUT, start};
    return rank < MAX_BUNDLES && start >= 0 && start < INT64_MAX / 2 &&
           strcmp(name, segment_name(*segment).text) == 0;
}

static int compare_segments(const void *left, const void *right)
{
    const struct segment *a = left;
    const struct segment *b = right;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->stream, b->stream) ?: COMPARE(a->start, b->start);
}

struct segments segments_list(int folder)
{
    struct segments segments = {0};
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    for (int i = 0; i < count; free(entries[i++])) {
        struct segment segment;
        if (parse_name(entries[i]->d_name, &segment))
            VECTOR_PUSH(segments.all, segment);
    }
    free(entries);
    SORT(segments.all, compare_segments);
    return segments;
}

const struct segment *segments_stream_end(const struct segments *segments,
                                          const struct segment *first)
{
    const struct segment *end = first;
    while (end < segments->all.items + segments->all.count && end->rank == first->rank &&
           end->stream == first->stream)
        end++;
    return end;
}

int64_t segment_size(int folder, struct segment segment)
{
    struct stat status;
    return fstatat(folder, segment_name(segment).text, &status, 0) == 0 ? status.st_size : -1;
}

int64_t disk_room(const char *path)
{
    struct statvfs disk;
    /* Some file systems do not say how large they are. */
    if (statvfs(path, &disk) != 0 || !disk.f_blocks)
        return INT64_MAX / 2;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize);
    return (int64_t)(disk.f_bavail * disk.f_frsize) - MIN(size / RESERVED_PART, MAX_RESERVED_BYTES);
}
