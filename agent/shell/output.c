#include "agent/shell/output.h"

#include "common/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

/* An empty file, which even a full disk can usually hold, so that the next agent knows too. */
#define TROUBLE_FILE "incomplete"

/* What went wrong in a job's newest attempt to have trouble. */
struct trouble {
    struct id job;
    uint32_t attempt;
    char *text;
    UT_hash_handle hh;
};

/* The part of a stream that a reader has not seen. */
struct unread {
    struct output_cursor from;
    int64_t size;
};

struct reading {
    const struct read_output *request;
    struct output_cursor_list cursors; /* sorted */
    int folder;
    VECTOR(struct unread) streams;
    struct output output;
    struct arena *arena;
};

static const char *cluster_folder(const struct output_store *store, struct id cluster,
                                  struct arena *arena)
{
    return arena_format(arena, "%s/output/%s", store->folder, id_text(cluster).text);
}

static const char *job_folder(const struct output_store *store, struct id cluster, struct id job,
                              struct arena *arena)
{
    return arena_format(arena, "%s/%s", cluster_folder(store, cluster, arena), id_text(job).text);
}

const char *output_folder(const struct output_store *store, const struct attempt_name *name,
                          struct arena *arena)
{
    return arena_format(arena, "%s/%u", job_folder(store, name->cluster, name->job, arena),
                        name->attempt);
}

static struct trouble *find_trouble(const struct output_store *store, struct id job)
{
    struct trouble *trouble;
    HASH_FIND(hh, store->troubles, &job, sizeof(job), trouble);
    return trouble;
}

static void forget_trouble(struct output_store *store, struct trouble *trouble)
{
    if (!trouble)
        return;
    HASH_DEL(store->troubles, trouble);
    free(trouble->text);
    free(trouble);
}

void output_note_trouble(struct output_store *store, const struct attempt_name *name,
                         const char *text)
{
    struct trouble *trouble = find_trouble(store, name->job);
    if (trouble && trouble->attempt >= name->attempt)
        return;
    forget_trouble(store, trouble);
    trouble = NEW(struct trouble);
    *trouble = (struct trouble){name->job, name->attempt, .text = must_copy_text(text)};
    text_make_printable(trouble->text);
    HASH_ADD(hh, store->troubles, job, sizeof(trouble->job), trouble);
    log_warning("job %s: %s", id_short_text(name->job).text, text);

    struct arena arena = {0};
    mknod(arena_format(&arena, "%s/" TROUBLE_FILE, output_folder(store, name, &arena)),
          S_IFREG | 0600, 0);
    arena_clear(&arena);
}

static int compare_cursors(const void *left, const void *right)
{
    const struct output_cursor *a = left;
    const struct output_cursor *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->stream, b->stream);
}

static int compare_chunks(const void *left, const void *right)
{
    const struct output_chunk *a = left;
    const struct output_chunk *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->stream, b->stream);
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(((const struct unread *)a)->size, ((const struct unread *)b)->size);
}

static bool parse_file_name(const char *name, struct output_cursor *stream)
{
    char *dot;
    unsigned long rank = strtoul(name, &dot, 10);
    if (dot == name || *dot != '.' || rank > MAX_BUNDLES)
        return false;
    for (uint32_t i = 0; i < stream_names.count; i++) {
        if (strcmp(dot + 1, stream_names.items[i]) == 0) {
            *stream = (struct output_cursor){.rank = (uint32_t)rank, .stream = (enum stream)i};
            return true;
        }
    }
    return false;
}

static void note_file(struct reading *reading, const char *name)
{
    if (strcmp(name, TROUBLE_FILE) == 0)
        reading->output.trouble = "some output could not be kept; the node's agent.log says why";
    struct maybe_int wanted = reading->request->rank;
    struct output_cursor from;
    struct stat status;
    if (!parse_file_name(name, &from) || (wanted.set && wanted.value != from.rank) ||
        fstatat(reading->folder, name, &status, 0) != 0)
        return;
    const struct output_cursor *cursor = bsearch(
        &from, reading->cursors.items, reading->cursors.count, sizeof(from), compare_cursors);
    from.offset = cursor ? MAX(cursor->offset, 0) : 0;
    if (status.st_size > from.offset)
        VECTOR_PUSH(reading->streams, (struct unread){from, status.st_size - from.offset});
}

static void add_chunk(struct reading *reading, const struct unread *stream, int64_t size)
{
    const struct output_cursor *from = &stream->from;
    char name[32];
    snprintf(name, sizeof(name), "%u.%s", from->rank, stream_names.items[from->stream]);
    uint8_t *data = ARENA_NEW(reading->arena, uint8_t, (size_t)size);
    int file = openat(reading->folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t count = file < 0 ? -1 : pread(file, data, (size_t)size, from->offset);
    if (count < 0)
        reading->output.trouble =
            arena_format(reading->arena, "cannot read the output of rank %u: %m", from->rank);
    if (file >= 0)
        close(file);
    if (count <= 0)
        return;
    reading->output.more |= count < stream->size;
    reading->output.chunks.items[reading->output.chunks.count++] =
        (struct output_chunk){from->rank, from->stream, from->offset, {data, (size_t)count}};
}

/* The shortest go first, and what they leave of their share goes to the others. */
static void add_chunks(struct reading *reading)
{
    SORT(reading->streams, compare_sizes);
    uint32_t streams_left = reading->streams.count;
    reading->output.chunks.items = ARENA_NEW(reading->arena, struct output_chunk, streams_left);
    int64_t room = MAX_OUTPUT_ANSWER_BYTES;
    EACH (stream, reading->streams) {
        int64_t share = room / streams_left--;
        int64_t size = MIN(stream->size, share);
        add_chunk(reading, stream, size);
        room -= size;
    }
    SORT(reading->output.chunks, compare_chunks);
}

static void read_folder(struct reading *reading, DIR *folder)
{
    const struct output_cursor_list *given = &reading->request->cursors;
    reading->cursors.items = ARENA_NEW(reading->arena, struct output_cursor, given->count);
    EACH (cursor, *given)
        reading->cursors.items[reading->cursors.count++] = *cursor;
    SORT(reading->cursors, compare_cursors);
    reading->folder = dirfd(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        note_file(reading, entry->d_name);
    add_chunks(reading);
    VECTOR_FREE(reading->streams);
}

struct output output_read(const struct output_store *store, struct id cluster,
                          const struct read_output *read, struct arena *arena)
{
    struct reading reading = {.request = read, .arena = arena};
    const char *path =
        output_folder(store, &(struct attempt_name){cluster, read->job, read->attempt}, arena);
    DIR *folder = opendir(path);
    if (folder) {
        read_folder(&reading, folder);
        closedir(folder);
    } else if (errno != ENOENT) {
        reading.output.trouble = arena_format(arena, "cannot read the job's output: %m");
    }
    const struct trouble *trouble = find_trouble(store, read->job);
    if (trouble && trouble->attempt == read->attempt)
        reading.output.trouble = trouble->text;
    return reading.output;
}

struct by_id_list output_list_jobs(const struct output_store *store, struct id cluster,
                                   struct arena *arena)
{
    DIR *folder = opendir(cluster_folder(store, cluster, arena));
    if (!folder)
        return (struct by_id_list){0};
    VECTOR(struct by_id) found = {0};
    struct by_id job;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (id_parse(entry->d_name, &job.id))
            VECTOR_PUSH(found, job);
    closedir(folder);
    struct by_id_list jobs = {ARENA_NEW(arena, struct by_id, found.count), 0};
    EACH (each, found)
        jobs.items[jobs.count++] = *each;
    VECTOR_FREE(found);
    return jobs;
}

void output_purge(struct output_store *store, struct id cluster, struct id job)
{
    struct arena arena = {0};
    forget_trouble(store, find_trouble(store, job));
    purger_add(&store->purger, job_folder(store, cluster, job, &arena));
    arena_clear(&arena);
}
