/*
 * A stream is kept as a row of files, so that its middle can be deleted on any file system. The
 * first is <rank>.stdout or <rank>.stderr, and each later one adds a dot and the offset at which it
 * starts. Bytes that no file holds were not kept. A stream that is empty has no file, and one that
 * was deleted whole has an empty file at its end.
 */
#pragma once

#include "common/memory.h"
#include "protocol/queries.h"

struct segment {
    uint32_t rank;
    enum stream stream;
    int64_t start;
};

struct segments {
    VECTOR(struct segment) all;
};

struct segment_name {
    char text[48];
};

struct segment_name segment_name(struct segment segment);

/* Those in an open folder, by rank, stream and start. The caller frees them. */
struct segments segments_list(int folder);

/* Just past the last segment of the stream that `first` is in. */
const struct segment *segments_stream_end(const struct segments *segments,
                                          const struct segment *first);

/* -1 if it is gone. */
int64_t segment_size(int folder, struct segment segment);

/* What output may take of the disk that holds `path`: what is free, less a last reserve. */
int64_t disk_room(const char *path);
