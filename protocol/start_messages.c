/* Spawns a daemon with its settings, and carries back its answer that it is ready or has failed. */
#define SCHEMA_TABLES
#include "protocol/start_messages.h"

#include "protocol/codec.h"

#include <errno.h>

static struct buffer encoded(const struct schema *schema, const void *value)
{
    struct buffer buffer = {0};
    codec_must_encode(schema, value, &buffer);
    return buffer;
}

bool daemon_read_settings(const struct schema *schema, struct arena *arena, void *settings,
                          struct error *error)
{
    struct bytes bytes;
    return (daemon_take_settings(arena, &bytes) &&
            codec_decode(schema, bytes, arena, settings, NULL)) ||
           fail(error, ERROR_INVALID, "%s is not run by hand: use `gangway start`",
                program_invocation_short_name);
}

void daemon_report(const struct readiness *readiness)
{
    struct buffer buffer = encoded(&readiness_schema, readiness);
    daemon_answer(buffer_bytes(&buffer));
    buffer_free(&buffer);
}

void daemon_report_failure(const struct error *error)
{
    daemon_report(&(struct readiness){.refusal = {error->code, error->message}});
}

bool daemon_spawn(const char *program, const struct schema *schema, const void *settings,
                  bool detached, struct daemon_child *child, struct error *error)
{
    struct buffer buffer = encoded(schema, settings);
    bool started = daemon_start(program, buffer_bytes(&buffer), detached, child, error);
    buffer_free(&buffer);
    return started;
}

bool daemon_await(struct daemon_child *child, struct readiness *readiness, struct error *error)
{
    struct arena arena = {0};
    struct readiness answer;
    struct bytes bytes;
    bool ready = daemon_take_answer(child, &arena, &bytes) &&
                 codec_decode(&readiness_schema, bytes, &arena, &answer, NULL);
    if (!ready)
        error_set(error, ERROR_GONE, "process %d ended before it was ready", child->pid);
    else if (answer.refusal.code != ERROR_NONE)
        ready = fail(error, answer.refusal.code, "%s", answer.refusal.message);
    if (ready) {
        *readiness = answer;
        readiness->refusal.message = "";
        error_set(error, ERROR_NONE, "%s", answer.trouble);
        readiness->trouble = error ? error->message : "";
    }
    arena_clear(&arena);
    return ready;
}
