#include "agent/output/room.h"

#include "agent/output/segments.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

enum {
    BLOCK_BYTES = 4096,
    SEGMENTS_PER_RANK = 32,
    MIN_SEGMENT_BYTES = 32 << 10,
    MAX_SEGMENT_BYTES = 16 << 20,
    ENDED_PART = 4,
    /* For one answer, since deleting takes time on the agent's own thread. */
    MAX_DELETED_BYTES = 256 << 20,
};

struct ended_rank {
    struct ended_job *job;
    uint32_t rank;
    int64_t bytes;
    int64_t ended_ns; /* if inherited */
    struct chain_link in_ended;
    struct chain_link in_cut;
    struct chain_link in_job;
    char folder[];
};

struct ended_job {
    struct id id;
    struct chain ranks;
    UT_hash_handle hh;
};

static struct ended_job *find_job(const struct room *room, struct id id)
{
    struct ended_job *job;
    HASH_FIND(hh, room->jobs, &id, sizeof(id), job);
    return job;
}

static struct ended_rank *add_ended(struct room *room, struct id id, const char *folder,
                                    uint32_t rank)
{
    struct ended_job *job = find_job(room, id);
    if (!job) {
        job = NEW(struct ended_job);
        job->id = id;
        HASH_ADD(hh, room->jobs, id, sizeof(id), job);
    }
    size_t size = strlen(folder) + 1;
    struct ended_rank *ended = must_allocate(sizeof(*ended) + size, 1);
    *ended = (struct ended_rank){job, .rank = rank};
    memcpy(ended->folder, folder, size);
    chain_append(&room->ended, &ended->in_ended);
    chain_append(&job->ranks, &ended->in_job);
    return ended;
}

static void count(struct room *room, struct ended_rank *ended, int64_t bytes)
{
    bytes = MAX(bytes, -ended->bytes);
    ended->bytes += bytes;
    room->ended_bytes += bytes;
}

static void drop_ended(struct room *room, struct ended_rank *ended)
{
    struct ended_job *job = ended->job;
    count(room, ended, -ended->bytes);
    chain_remove(&room->ended, &ended->in_ended);
    chain_remove(&room->cut, &ended->in_cut);
    chain_remove(&job->ranks, &ended->in_job);
    free(ended);
    if (!job->ranks.count) {
        HASH_DEL(room->jobs, job);
        free(job);
    }
}

void room_forget(struct room *room, struct id id)
{
    for (struct ended_job *job; (job = find_job(room, id));)
        drop_ended(room, CHAIN_ITEM(job->ranks.first, struct ended_rank, in_job));
}

/* Deletes up to `most` bytes, or a segment more, of the middle. As the keeper does, it spares 3. */
static int64_t delete_middle(int folder, const struct segments *segments, uint32_t rank,
                             int64_t most)
{
    int64_t freed = 0;
    EACH (segment, segments->all) {
        bool is_first =
            segment == segments->all.items || segments_stream_end(segments, segment - 1) == segment;
        if (freed >= most || segment->rank != rank || is_first ||
            segments_stream_end(segments, segment) - segment <= 2)
            continue;
        int64_t size = segment_size(folder, *segment);
        if (unlinkat(folder, segment_name(*segment).text, 0) == 0)
            freed += size;
    }
    return freed;
}

/* Each stream's last segment is emptied and moved to the stream's end, which tells readers. */
static void delete_whole(int folder, const struct segments *segments, uint32_t rank)
{
    EACH (segment, segments->all) {
        if (segment->rank != rank)
            continue;
        struct segment_name name = segment_name(*segment);
        if (segments_stream_end(segments, segment) != segment + 1) {
            unlinkat(folder, name.text, 0);
            continue;
        }
        struct segment end = {rank, segment->stream,
                              segment->start + MAX(segment_size(folder, *segment), 0)};
        renameat(folder, name.text, folder, segment_name(end).text);
        int file = openat(folder, segment_name(end).text, O_WRONLY | O_TRUNC | O_CLOEXEC);
        if (file >= 0)
            close(file);
    }
}

/* Frees about `most` bytes of the ended rank that is next in line, or moves on to the next. */
static void evict(struct room *room, int64_t most)
{
    struct ended_rank *ended = room->cut.first
                                   ? CHAIN_ITEM(room->cut.first, struct ended_rank, in_cut)
                                   : CHAIN_ITEM(room->ended.first, struct ended_rank, in_ended);
    assert(ended);
    int folder = open(ended->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct segments segments = segments_list(folder);
    int64_t freed = delete_middle(folder, &segments, ended->rank, most);
    if (freed) {
        count(room, ended, -freed);
    } else if (room->cut.first) {
        chain_remove(&room->cut, &ended->in_cut);
    } else {
        delete_whole(folder, &segments, ended->rank);
        drop_ended(room, ended);
    }
    VECTOR_FREE(segments.all);
    if (folder >= 0)
        close(folder);
}

/* The highest allowance at which the tenants fit in `bytes`, which is less than they want. */
static int64_t level_for(const struct room *room, int64_t bytes)
{
    for (int64_t level = 0;;) {
        int64_t left = bytes;
        uint32_t above = 0;
        EACH_IN_CHAIN (tenant, room->running, struct room_tenant, link) {
            int64_t wanted = tenant->account->wanted;
            left -= wanted <= level ? wanted : 0;
            above += wanted > level;
        }
        if (!above || left / above <= level)
            return level;
        level = left / above;
    }
}

static void deal(struct room *room, int64_t most_deleted)
{
    int64_t kept = room->ended_bytes;
    int64_t wanted = 0;
    EACH_IN_CHAIN (tenant, room->running, struct room_tenant, link) {
        kept += tenant->account->kept;
        wanted += tenant->account->wanted;
    }
    int64_t size = MIN(room->limit, MAX(kept + disk_room(room->disk), 0) / 2);
    int64_t for_ended = MAX(size - wanted, size / ENDED_PART);
    int64_t goal = MAX(for_ended, room->ended_bytes - most_deleted);
    while (room->ended_bytes > goal)
        evict(room, room->ended_bytes - goal);

    int64_t for_running = size - MIN(room->ended_bytes, for_ended);
    int64_t level = wanted > for_running ? level_for(room, for_running) : 0;
    EACH_IN_CHAIN (tenant, room->running, struct room_tenant, link) {
        struct output_account *account = tenant->account;
        int64_t tenants = room->running.count;
        account->allowed =
            wanted > for_running ? level : account->wanted + (for_running - wanted) / tenants;
        account->segment_bytes =
            MIN(MAX(size / tenants / SEGMENTS_PER_RANK, MIN_SEGMENT_BYTES), MAX_SEGMENT_BYTES);
    }
}

void room_readmit(struct room *room, struct room_tenant *tenant, struct output_account *account)
{
    tenant->account = account;
    chain_append(&room->running, &tenant->link);
}

void room_enter(struct room *room, struct room_tenant *tenant, struct output_account *account)
{
    room_readmit(room, tenant, account);
    deal(room, 0);
}

void room_heed(struct room *room, struct room_tenant *tenant)
{
    uint32_t asked = tenant->account->asked;
    if (asked != tenant->account->answered)
        deal(room, MAX_DELETED_BYTES);
    tenant->account->answered = asked;
}

void room_leave(struct room *room, struct room_tenant *tenant, struct id job, const char *folder,
                uint32_t rank)
{
    const struct output_account *account = tenant->account;
    chain_remove(&room->running, &tenant->link);
    if (!account || !account->kept)
        return;
    struct ended_rank *ended = add_ended(room, job, folder, rank);
    count(room, ended, roundup(account->kept, BLOCK_BYTES));
    if (account->cut)
        chain_append(&room->cut, &ended->in_cut);
    /* It did not have to wait for its answer, so what it took may still be counted as another's. */
    if (account->asked != account->answered)
        deal(room, MAX_DELETED_BYTES);
}

void room_inherit(struct room *room, struct id job, const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    struct segments segments = segments_list(folder);
    struct ended_rank *ended = NULL;
    EACH (segment, segments.all) {
        struct stat status;
        if (fstatat(folder, segment_name(*segment).text, &status, 0) != 0 || !status.st_size)
            continue;
        if (!ended || ended->rank != segment->rank)
            ended = add_ended(room, job, path, segment->rank);
        count(room, ended, roundup(status.st_size, BLOCK_BYTES));
        ended->ended_ns =
            MAX(ended->ended_ns, status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec);
    }
    VECTOR_FREE(segments.all);
    close(folder);
}

static int64_t age_of(struct chain_link *link)
{
    return CHAIN_ITEM(link, struct ended_rank, in_ended)->ended_ns;
}

void room_settle(struct room *room)
{
    chain_sort(&room->ended, age_of);
    deal(room, room->ended_bytes);
}

struct kept_output_list room_hand_over(const struct room *room, struct arena *arena)
{
    struct kept_output_list kept = {ARENA_NEW(arena, struct kept_output, room->ended.count), 0};
    EACH_IN_CHAIN (ended, room->ended, struct ended_rank, in_ended)
        kept.items[kept.count++] =
            (struct kept_output){ended->job->id, ended->folder, ended->rank, ended->bytes,
                                 chain_holds(&room->cut, &ended->in_cut)};
    return kept;
}

void room_take_over(struct room *room, const struct kept_output_list *kept)
{
    EACH (output, *kept) {
        struct ended_rank *ended = add_ended(room, output->job, output->folder, output->rank);
        count(room, ended, output->bytes);
        if (output->cut)
            chain_append(&room->cut, &ended->in_cut);
    }
}
