/* A variable tells the program how it was started, and which descriptor has the handover. */
#define SCHEMA_TABLES
#include "protocol/restart/handover.h"

#include "common/log.h"
#include "common/text.h"
#include "protocol/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define VARIABLE "GANGWAY_HANDOVER"

enum {
    /* No program exits with this by chance, as any might with 0. */
    EXIT_TRIAL_PASSED = 86,
    TRIAL_DESCRIPTOR = 3,
    QUOTED_OUTPUT_BYTES = 600,
};

int parcel_keep(struct parcel *parcel, int descriptor)
{
    if (descriptor >= 0)
        VECTOR_PUSH(parcel->descriptors, (uint32_t)descriptor);
    return descriptor;
}

void parcel_free(struct parcel *parcel)
{
    VECTOR_FREE(parcel->descriptors);
    arena_clear(&parcel->arena);
}

/* Returns a file with the handover and the parcel's state, or -1. */
static int write_file(struct handover handover, const struct parcel *parcel, struct error *error)
{
    struct buffer state = {0};
    struct buffer whole = {0};
    if (!codec_encode(parcel->format->schema, parcel->state, &state, NULL))
        out_of_memory();
    handover.version = parcel->format->version;
    handover.state = buffer_bytes(&state);
    if (!codec_encode(&handover_schema, &handover, &whole, NULL))
        out_of_memory();
    struct bytes bytes = buffer_bytes(&whole);
    int file = memfd_create("gangway-handover", MFD_CLOEXEC);
    if (file < 0 || write(file, bytes.data, bytes.size) != (ssize_t)bytes.size) {
        error_set(error, ERROR_FAILED, "cannot write its state down: %m");
        close(file);
        file = -1;
    }
    buffer_free(&state);
    buffer_free(&whole);
    return file;
}

/* A copy, since other threads may be reading the process's own. */
static char **environment_for(enum arrival_kind kind, int file, struct arena *arena)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **environment = ARENA_NEW(arena, char *, count + 2);
    memcpy((void *)environment, (void *)environ, count * sizeof(*environ));
    environment[count] = arena_format(arena, VARIABLE "=%d %d", kind, file);
    return environment;
}

static int spawn_trial(const char *program, int file, struct trial *trial)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, trial->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, trial->output, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, file, TRIAL_DESCRIPTOR);
    posix_spawn_file_actions_addclosefrom_np(&actions, TRIAL_DESCRIPTOR + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    struct arena arena = {0};
    int result =
        posix_spawn(&trial->pid, program, &actions, &attributes, (char *[]){(char *)program, NULL},
                    environment_for(ARRIVAL_TRIAL, TRIAL_DESCRIPTOR, &arena));
    arena_clear(&arena);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

bool trial_start(const struct restart_request *request, const struct parcel *parcel,
                 struct trial *trial, struct error *error)
{
    int file = write_file((struct handover){.request = *request}, parcel, error);
    if (file < 0)
        return false;
    trial->output = memfd_create("gangway-trial", MFD_CLOEXEC);
    int result = trial->output < 0 ? errno : spawn_trial(request->program, file, trial);
    close(file);
    if (result == 0)
        return true;
    close(trial->output);
    return fail(error, ERROR_FAILED, "cannot run %s: %s", request->program, strerror(result));
}

bool trial_judge(struct trial *trial, int status, struct error *error)
{
    char said[QUOTED_OUTPUT_BYTES + 1] = "";
    ssize_t size = pread(trial->output, said, QUOTED_OUTPUT_BYTES, 0);
    close(trial->output);
    while (size > 0 && said[size - 1] == '\n')
        said[--size] = '\0';
    if (WIFSIGNALED(status))
        return fail(error, ERROR_FAILED, "the new program was killed by signal %d%s%s",
                    WTERMSIG(status), *said ? ": " : "", said);
    if (WEXITSTATUS(status) == EXIT_TRIAL_PASSED)
        return true;
    if (*said)
        return fail(error, ERROR_FAILED, "the new program cannot take over: %s", said);
    return fail(error, ERROR_FAILED, "the new program only exited, with code %d",
                WEXITSTATUS(status));
}

static void set_descriptor_flags(const struct handover *handover, int file, int flags)
{
    EACH (descriptor, handover->descriptors)
        fcntl((int)*descriptor, F_SETFD, flags);
    if (handover->caller.set)
        fcntl((int)handover->caller.value, F_SETFD, flags);
    fcntl((int)handover->earlier, F_SETFD, flags);
    fcntl(file, F_SETFD, flags);
}

static void execute(const char *path, enum arrival_kind kind, const struct handover *handover,
                    int file, struct error *error)
{
    struct arena arena = {0};
    set_descriptor_flags(handover, file, 0);
    execve(path, (char *[]){(char *)handover->request.program, NULL},
           environment_for(kind, file, &arena));
    error_set(error, ERROR_FAILED, "cannot run %s: %m", path);
    set_descriptor_flags(handover, file, FD_CLOEXEC);
    arena_clear(&arena);
}

void handover_execute(const char *path, const struct restart_request *request, int caller,
                      struct parcel *parcel, struct error *error)
{
    /* Its file may have been replaced or deleted. */
    int earlier = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (earlier < 0) {
        error_set(error, ERROR_FAILED, "cannot open /proc/self/exe: %m");
        return;
    }
    struct handover handover = {
        .request = *request,
        .caller = {caller >= 0, caller},
        .earlier = (uint32_t)earlier,
        .descriptors = {parcel->descriptors.items, parcel->descriptors.count},
    };
    int file = write_file(handover, parcel, error);
    if (file >= 0) {
        execute(path, ARRIVAL_TAKE_OVER, &handover, file, error);
        close(file);
    }
    close(earlier);
}

static bool read_file(int file, struct arena *arena, struct handover *handover)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size;
    uint8_t *data = must_resize(NULL, size + 1, 1);
    bool read = pread(file, data, size, 0) == status.st_size &&
                codec_decode(&handover_schema, (struct bytes){data, size}, arena, handover, NULL);
    free(data);
    return read;
}

struct arrival arrival_find(struct arena *arena)
{
    const char *value = getenv(VARIABLE);
    if (!value)
        return (struct arrival){.kind = ARRIVAL_NONE};
    char *rest;
    long kind = strtol(value, &rest, 10);
    struct arrival arrival = {(enum arrival_kind)kind, .file = (int)strtol(rest, NULL, 10)};
    unsetenv(VARIABLE);
    if (kind < ARRIVAL_TRIAL || kind > ARRIVAL_RETURN ||
        !read_file(arrival.file, arena, &arrival.handover)) {
        fputs("it cannot read what it was handed in " VARIABLE "\n", stderr);
        _exit(EXIT_FAILURE);
    }
    /* It may have been started by way of a descriptor, whose number `ps` would show. */
    prctl(PR_SET_NAME, program_invocation_short_name);
    /* The program that failed has answered. */
    if (arrival.kind == ARRIVAL_RETURN)
        arrival.handover.caller.set = false;
    if (arrival.kind != ARRIVAL_TRIAL)
        set_descriptor_flags(&arrival.handover, arrival.file, FD_CLOEXEC);
    return arrival;
}

bool arrival_read_state(const struct arrival *arrival, const struct state_format *format,
                        struct arena *arena, void *state, struct error *error)
{
    uint32_t version = arrival->handover.version;
    if (version < format->oldest_version || version > format->version)
        return fail(
            error, ERROR_REFUSED,
            "it reads versions %u to %u of a running daemon's state, and this is version %u",
            format->oldest_version, format->version, version);
    return codec_decode(format->schema, arrival->handover.state, arena, state, error);
}

void arrival_pass_trial(void)
{
    _exit(EXIT_TRIAL_PASSED);
}

void arrival_fail(struct arrival *arrival, const struct error *why)
{
    struct handover *handover = &arrival->handover;
    struct error error = *why;
    if (arrival->kind == ARRIVAL_TAKE_OVER) {
        error_set(&error, ERROR_FAILED, "the new program could not take over: %s", why->message);
        log_error("%s; going back to the earlier one", error.message);
        if (handover->caller.set)
            restart_refuse((int)handover->caller.value, &error);
        handover->caller.set = false;
        char path[32];
        snprintf(path, sizeof(path), "/proc/self/fd/%u", handover->earlier);
        execute(path, ARRIVAL_RETURN, handover, arrival->file, &error);
    }
    fprintf(stderr, "%s\n", error.message);
    _exit(EXIT_FAILURE);
}

int arrival_settle(struct arrival *arrival)
{
    close(arrival->file);
    close((int)arrival->handover.earlier);
    return arrival->handover.caller.set ? (int)arrival->handover.caller.value : -1;
}
