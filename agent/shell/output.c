#include "agent/shell/output.h"

#include "agent/output/reading.h"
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

#define DEFAULT_LIMIT_BYTES (INT64_C(10) << 30)

/* What went wrong in a job's newest attempt to have trouble. */
struct trouble {
    struct id job;
    uint32_t attempt;
    char *text;
    UT_hash_handle hh;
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

/*
 * Clients choose ids, and a forgotten job's output can outlive its record. So a user's job marks
 * its folder, and its id gives no access to a folder that another made.
 */
static const char *owner_mark(const char *folder, const char *account, struct arena *arena)
{
    return arena_format(arena, "%s/.of-%s", folder, account);
}

void output_mark(const struct output_store *store, const struct attempt_name *name,
                 const char *account)
{
    struct arena arena = {0};
    const char *folder = job_folder(store, name->cluster, name->job, &arena);
    mknod(owner_mark(folder, account, &arena), S_IFREG | 0600, 0);
    arena_clear(&arena);
}

bool output_claim(const struct output_store *store, const struct attempt_name *name,
                  const char *account, struct arena *arena, struct error *error)
{
    if (!*account)
        return true;
    const char *folder = job_folder(store, name->cluster, name->job, arena);
    if (access(owner_mark(folder, account, arena), F_OK) == 0)
        return true;
    if (rmdir(folder) != 0 && errno == ENOTEMPTY)
        return fail(error, ERROR_REFUSED, "this node keeps output of another's job with that id");
    /* On a full disk the job runs, and its output is lost as any other's would be. */
    mkdir(arena_format(arena, "%s/output", store->folder), 0700);
    mkdir(cluster_folder(store, name->cluster, arena), 0700);
    mkdir(folder, 0700);
    output_mark(store, name, account);
    return true;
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

static void add_trouble(struct output_store *store, struct id job, uint32_t attempt,
                        const char *text)
{
    struct trouble *trouble = NEW(struct trouble);
    *trouble = (struct trouble){job, attempt, .text = must_copy_text(text)};
    text_make_printable(trouble->text);
    HASH_ADD(hh, store->troubles, job, sizeof(trouble->job), trouble);
}

void output_note_trouble(struct output_store *store, const struct attempt_name *name,
                         const char *text)
{
    struct trouble *trouble = find_trouble(store, name->job);
    if (trouble && trouble->attempt >= name->attempt)
        return;
    forget_trouble(store, trouble);
    add_trouble(store, name->job, name->attempt, text);
    log_warning("job %s: %s", id_short_text(name->job).text, text);

    struct arena arena = {0};
    mknod(arena_format(&arena, "%s/" TROUBLE_FILE, output_folder(store, name, &arena)),
          S_IFREG | 0600, 0);
    arena_clear(&arena);
}

struct output output_read(const struct output_store *store, struct id cluster,
                          const struct read_output *read, struct arena *arena)
{
    struct output output = {0};
    const char *job = job_folder(store, cluster, read->job, arena);
    if (read->account && *read->account && access(owner_mark(job, read->account, arena), F_OK) != 0)
        return output;
    const char *path =
        output_folder(store, &(struct attempt_name){cluster, read->job, read->attempt}, arena);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        output = read_segments(folder, read, arena);
        if (faccessat(folder, TROUBLE_FILE, F_OK, 0) == 0)
            output.trouble = "some output could not be kept; the node's agent.log says why";
        close(folder);
    } else if (errno != ENOENT) {
        output.trouble = arena_format(arena, "cannot read the job's output: %m");
    }
    const struct trouble *trouble = find_trouble(store, read->job);
    if (trouble && trouble->attempt == read->attempt)
        output.trouble = trouble->text;
    return output;
}

static struct text_list names_in(const char *folder, struct arena *arena)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, NULL);
    struct text_list names = {ARENA_NEW(arena, const char *, (size_t)MAX(count, 0)), 0};
    for (int i = 0; i < count; free(entries[i++]))
        if (entries[i]->d_name[0] != '.')
            names.items[names.count++] = arena_format(arena, "%s", entries[i]->d_name);
    free(entries);
    return names;
}

static struct by_id_list ids_in(const char *folder, struct arena *arena)
{
    struct text_list names = names_in(folder, arena);
    struct by_id_list ids = {ARENA_NEW(arena, struct by_id, names.count), 0};
    EACH (name, names)
        ids.count += id_parse(*name, &ids.items[ids.count].id);
    return ids;
}

static struct by_id_list list_clusters(const struct output_store *store, struct arena *arena)
{
    return ids_in(arena_format(arena, "%s/output", store->folder), arena);
}

struct by_id_list output_list_jobs(const struct output_store *store, struct id cluster,
                                   struct arena *arena)
{
    return ids_in(cluster_folder(store, cluster, arena), arena);
}

static void inherit_job(struct output_store *store, struct id cluster, struct id job)
{
    struct arena arena = {0};
    const char *folder = job_folder(store, cluster, job, &arena);
    struct text_list attempts = names_in(folder, &arena);
    EACH (attempt, attempts)
        room_inherit(&store->room, job, arena_format(&arena, "%s/%s", folder, *attempt));
    arena_clear(&arena);
}

struct handed_output output_hand_over(const struct output_store *store, struct arena *arena)
{
    struct handed_trouble_list troubles = {
        ARENA_NEW(arena, struct handed_trouble, HASH_COUNT(store->troubles)), 0};
    for (const struct trouble *trouble = store->troubles; trouble; trouble = trouble->hh.next)
        troubles.items[troubles.count++] =
            (struct handed_trouble){trouble->job, trouble->attempt, trouble->text};
    return (struct handed_output){room_hand_over(&store->room, arena), troubles};
}

void output_open(struct output_store *store, const char *folder, struct maybe_int limit,
                 const struct handed_output *handed)
{
    store->folder = store->room.disk = folder;
    store->room.limit = limit.set ? limit.value : DEFAULT_LIMIT_BYTES;
    if (handed) {
        room_take_over(&store->room, &handed->kept);
        EACH (trouble, handed->troubles)
            add_trouble(store, trouble->job, trouble->attempt, trouble->text);
        return;
    }
    struct arena arena = {0};
    struct by_id_list clusters = list_clusters(store, &arena);
    EACH (cluster, clusters) {
        struct by_id_list jobs = output_list_jobs(store, cluster->id, &arena);
        EACH (job, jobs)
            inherit_job(store, cluster->id, job->id);
    }
    arena_clear(&arena);
    room_settle(&store->room);
}

static void forget_job(struct output_store *store, struct id job)
{
    forget_trouble(store, find_trouble(store, job));
    room_forget(&store->room, job);
}

void output_purge(struct output_store *store, struct id cluster, struct id job)
{
    struct arena arena = {0};
    forget_job(store, job);
    purger_add(&store->purger, job_folder(store, cluster, job, &arena));
    arena_clear(&arena);
}

void output_purge_other_clusters(struct output_store *store, struct id own)
{
    struct arena arena = {0};
    struct by_id_list clusters = list_clusters(store, &arena);
    EACH (cluster, clusters) {
        if (id_equal(cluster->id, own))
            continue;
        log_info("deleting the output of the earlier cluster %s", id_short_text(cluster->id).text);
        struct by_id_list jobs = output_list_jobs(store, cluster->id, &arena);
        EACH (job, jobs)
            forget_job(store, job->id);
        purger_add(&store->purger, cluster_folder(store, cluster->id, &arena));
    }
    arena_clear(&arena);
}
