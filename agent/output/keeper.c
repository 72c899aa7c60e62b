#include "agent/output/keeper.h"

#include "agent/output/segments.h"
#include "agent/supervisor/files.h"
#include "common/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A full segment takes this much more to reach the end of a line. */
    LINE_SLACK_BYTES = 4096,
    /* The first, and the last two, since the very last may be all but empty. */
    SPARED_SEGMENTS = 3,
    DISK_CHECK_EVERY_BYTES = 256 << 10,
    AGENT_PATIENCE_MS = 5000,
    AGENT_NAP_US = 200,
};

struct extent {
    int64_t start;
    int64_t size;
};

struct kept_stream {
    VECTOR(struct extent) segments;
    int64_t offset;
    int file;          /* of the last segment, or -1 */
    int64_t full_size; /* of that segment, slack included */
};

struct keeper {
    const char *folder;
    uint32_t rank;
    struct output_account *account;
    struct kept_stream streams[2];
    int64_t unchecked_bytes; /* may be written before the disk is looked at again */
    bool agent_is_silent;
};

struct path {
    char text[PATH_MAX + sizeof(struct segment_name)];
};

struct keeper *keeper_new(const struct rank_orders *orders, struct output_account *account)
{
    struct keeper *keeper = NEW(struct keeper);
    *keeper = (struct keeper){orders->output_folder, orders->rank, account,
                              .streams = {{.file = -1}, {.file = -1}}};
    return keeper;
}

static struct path path_of(const struct keeper *keeper, enum stream stream, int64_t start)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "%s/%s", keeper->folder,
             segment_name((struct segment){keeper->rank, stream, start}).text);
    return path;
}

static struct extent *last_of(struct kept_stream *kept)
{
    return &kept->segments.items[kept->segments.count - 1];
}

static enum stream longer_stream(const struct keeper *keeper)
{
    return keeper->streams[STREAM_ERR].segments.count > keeper->streams[STREAM_OUT].segments.count
               ? STREAM_ERR
               : STREAM_OUT;
}

static bool has_middle(const struct keeper *keeper)
{
    return keeper->streams[longer_stream(keeper)].segments.count > SPARED_SEGMENTS;
}

static void delete_oldest_of_middle(struct keeper *keeper)
{
    enum stream stream = longer_stream(keeper);
    struct kept_stream *kept = &keeper->streams[stream];
    struct extent *oldest = &kept->segments.items[1];
    unlink(path_of(keeper, stream, oldest->start).text);
    keeper->account->kept -= oldest->size;
    keeper->account->wanted -= oldest->size;
    keeper->account->cut = true;
    memmove(oldest, oldest + 1, (--kept->segments.count - 1) * sizeof(*oldest));
}

bool keeper_trim(struct keeper *keeper)
{
    while (has_middle(keeper) && keeper->account->wanted > keeper->account->allowed)
        delete_oldest_of_middle(keeper);
    return has_middle(keeper);
}

/* The output of ended jobs goes before ours, so the agent is waited for, but only once in vain. */
static void ask_for_room(struct keeper *keeper)
{
    struct output_account *account = keeper->account;
    keeper->agent_is_silent &= account->answered != account->asked;
    account->asked++;
    board_nudge(SUPERVISOR_SOCKET_DESCRIPTOR);
    int64_t until_us = clock_now().steady_us + AGENT_PATIENCE_MS * MILLISECOND_US;
    while (has_middle(keeper) && account->wanted > account->allowed &&
           account->answered != account->asked && !keeper->agent_is_silent) {
        usleep(AGENT_NAP_US);
        keeper->agent_is_silent = clock_now().steady_us > until_us;
    }
    keeper_trim(keeper);
}

/* An empty one is taken back, so that a full disk does not fill with them. */
static void end_segment(struct keeper *keeper, enum stream stream)
{
    struct kept_stream *kept = &keeper->streams[stream];
    int cause = errno;
    close(kept->file);
    kept->file = -1;
    keeper->account->wanted -= kept->full_size - last_of(kept)->size;
    if (!last_of(kept)->size)
        unlink(path_of(keeper, stream, kept->segments.items[--kept->segments.count].start).text);
    errno = cause;
}

static bool begin_segment(struct keeper *keeper, enum stream stream)
{
    struct kept_stream *kept = &keeper->streams[stream];
    kept->file = files_open_to_append(path_of(keeper, stream, kept->offset).text, 0600);
    if (kept->file < 0)
        return false;
    kept->full_size = MAX(keeper->account->segment_bytes, 2 * (int64_t)LINE_SLACK_BYTES);
    VECTOR_PUSH(kept->segments, (struct extent){kept->offset, 0});
    keeper->account->wanted += kept->full_size;
    ask_for_room(keeper);
    return true;
}

/* The agent's allowance leaves half the disk's room, but others may have taken that since. */
static bool disk_has_room(struct keeper *keeper, size_t size)
{
    while (keeper->unchecked_bytes < (int64_t)size) {
        keeper->unchecked_bytes =
            MIN(disk_room(keeper->folder), MAX(DISK_CHECK_EVERY_BYTES, (int64_t)size));
        if (keeper->unchecked_bytes >= (int64_t)size)
            break;
        errno = ENOSPC;
        if (!has_middle(keeper))
            return false;
        delete_oldest_of_middle(keeper);
    }
    keeper->unchecked_bytes -= (int64_t)size;
    return true;
}

static bool was_deleted(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 && status.st_nlink == 0;
}

/* How much of `data` belongs in the open segment. If that ends it, `ends` is set. */
static size_t share_of_segment(struct kept_stream *kept, const char *data, size_t size, bool *ends)
{
    size_t room = (size_t)(kept->full_size - last_of(kept)->size);
    size_t share = MIN(size, room);
    size_t slack_start = room - MIN(room, (size_t)LINE_SLACK_BYTES);
    const char *newline =
        share > slack_start ? memchr(data + slack_start, '\n', share - slack_start) : NULL;
    *ends = newline || share == room;
    return newline ? (size_t)(newline + 1 - data) : share;
}

bool keeper_write(struct keeper *keeper, enum stream stream, const char *data, size_t size)
{
    struct kept_stream *kept = &keeper->streams[stream];
    int64_t end = kept->offset + (int64_t)size;
    if (kept->file >= 0 && was_deleted(kept->file))
        end_segment(keeper, stream);
    while (size && (kept->file >= 0 || begin_segment(keeper, stream))) {
        bool ends;
        size_t share = share_of_segment(kept, data, size, &ends);
        ssize_t written = disk_has_room(keeper, share) ? write(kept->file, data, share) : -1;
        if (written < 0) {
            end_segment(keeper, stream);
            break;
        }
        last_of(kept)->size += written;
        kept->offset += written;
        keeper->account->kept += written;
        data += written;
        size -= (size_t)written;
        if (ends && (size_t)written == share)
            end_segment(keeper, stream);
    }
    kept->offset = end;
    return size == 0;
}
