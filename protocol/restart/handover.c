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
    codec_must_encode(parcel->format->schema, parcel->state, &state);
    handover.version = parcel->format->version;
    handover.state = buffer_bytes(&state);
    codec_must_encode(&handover_schema, &handover, &whole);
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

/* All that an execution needs, so that a signal handler can make it. */
struct execution {
    const char *path;
    char **environment;
    struct handover handover;
    int file;
};

static void execute(const struct execution *execution)
{
    set_descriptor_flags(&execution->handover, execution->file, 0);
    execve(execution->path, (char *[]){(char *)execution->handover.request.program, NULL},
           execution->environment);
    int cause = errno;
    set_descriptor_flags(&execution->handover, execution->file, FD_CLOEXEC);
    errno = cause;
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
        char **environment = environment_for(ARRIVAL_TAKE_OVER, file, &parcel->arena);
        execute(&(struct execution){path, environment, handover, file});
        error_set(error, ERROR_FAILED, "cannot run %s: %m", path);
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

static const int CRASHES[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
static struct sigaction usual_actions[COUNT_OF(CRASHES)];
static struct execution way_back;

static void on_crash(int number)
{
    execute(&way_back);
    signal(number, SIG_DFL);
    raise(number);
}

static void open_way_back(const struct arrival *arrival, struct arena *arena)
{
    way_back = (struct execution){
        arena_format(arena, "/proc/self/fd/%u", arrival->handover.earlier),
        environment_for(ARRIVAL_RETURN, arrival->file, arena), arrival->handover, arrival->file};
    /* Otherwise the signal would stay blocked in the earlier program. */
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(CRASHES); i++)
        sigaction(CRASHES[i], &action, &usual_actions[i]);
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
    if (arrival.kind == ARRIVAL_TAKE_OVER)
        open_way_back(&arrival, arena);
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

void arrival_fail(const struct arrival *arrival, const struct error *why)
{
    struct error error = *why;
    if (arrival->kind == ARRIVAL_TAKE_OVER) {
        error_set(&error, ERROR_FAILED, "the new program could not take over: %s", why->message);
        log_error("%s", error.message);
        /* The earlier program expects to find the connection open. */
        if (arrival->handover.caller.set)
            restart_refuse(fcntl((int)arrival->handover.caller.value, F_DUPFD_CLOEXEC, 0), &error);
        execute(&way_back);
    }
    fprintf(stderr, "%s\n", error.message);
    _exit(EXIT_FAILURE);
}

int arrival_settle(const struct arrival *arrival)
{
    for (size_t i = 0; arrival->kind == ARRIVAL_TAKE_OVER && i < COUNT_OF(CRASHES); i++)
        sigaction(CRASHES[i], &usual_actions[i], NULL);
    close(arrival->file);
    close((int)arrival->handover.earlier);
    int caller = arrival->handover.caller.set ? (int)arrival->handover.caller.value : -1;
    if (arrival->kind == ARRIVAL_TAKE_OVER)
        return caller;
    log_warning("the restart failed, and the earlier program is back");
    /* The command reads only one answer, so this is for when the new program has given none. */
    if (caller >= 0)
        restart_refuse(caller, &(struct error){ERROR_FAILED, "the new program crashed"});
    return -1;
}
