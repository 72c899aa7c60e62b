/* Takes a sample on a timer, and saves the charts as a chore once a minute. */
#include "coordinator/http/recorder.h"

#include "common/daemon/folder.h"

#include <stdio.h>

#define FILE_NAME "charts"

enum {
    MOST_FILE_BYTES = 1 << 20,
    SAMPLES_BETWEEN_SAVES = 6,
};

static struct charts *load(const char *folder)
{
    struct arena arena = {0};
    FILE *file = fopen(arena_format(&arena, "%s/" FILE_NAME, folder), "re");
    struct charts *loaded = NULL;
    if (file) {
        uint8_t *data = must_allocate(MOST_FILE_BYTES, 1);
        struct bytes bytes = {data, fread(data, 1, MOST_FILE_BYTES, file)};
        struct charts charts;
        if (codec_decode(&charts_schema, bytes, &arena, &charts, NULL))
            loaded = schema_must_clone(&charts_schema, &charts);
        free(data);
        fclose(file);
    }
    arena_clear(&arena);
    return loaded;
}

static void save(struct chore *saving)
{
    struct recorder *recorder = CONTAINER_OF(saving, struct recorder, saving);
    daemon_replace_file(recorder->folder, FILE_NAME, buffer_bytes(&recorder->saved), NULL);
}

static void on_saved(struct chore *saving)
{
    buffer_free(&CONTAINER_OF(saving, struct recorder, saving)->saved);
}

static bool sample(struct recorder *recorder)
{
    const struct coordinator *core = recorder->source->settled_core(recorder->source->context);
    if (!core)
        return false;
    struct charts *before = recorder->charts;
    recorder->charts = charts_extend(core, before);
    free(before);
    return true;
}

static void on_sampling(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct recorder *recorder = CONTAINER_OF(timer, struct recorder, sampling);
    if (!sample(recorder) || ++recorder->samples % SAMPLES_BETWEEN_SAVES != 1 ||
        chain_holds(&recorder->chores->running, &recorder->saving.link))
        return;
    codec_must_encode(&charts_schema, recorder->charts, &recorder->saved);
    chore_start(recorder->chores, &recorder->saving);
}

void recorder_open(struct recorder *recorder, const struct site_source *source,
                   struct chores *chores, const char *folder)
{
    *recorder = (struct recorder){source, chores, must_copy_text(folder), load(folder),
                                  .saving = {.work = save, .done = on_saved}};
    double seconds = CHART_SAMPLE_MS / 1000.0;
    ev_timer_init(&recorder->sampling, on_sampling, seconds, seconds);
    ev_timer_start(chores->loop, &recorder->sampling);
}

const struct charts *recorder_charts(struct recorder *recorder)
{
    if (!recorder->samples)
        sample(recorder);
    return recorder->charts;
}

void recorder_close(struct recorder *recorder)
{
    ev_timer_stop(recorder->chores->loop, &recorder->sampling);
    free(recorder->charts);
    free(recorder->folder);
}
