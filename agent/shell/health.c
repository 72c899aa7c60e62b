/* Starts the watchers and the check as the core asks, and puts what they say into words. */
#include "agent/shell/health.h"

#include "agent/gpu_watcher/contract.h"
#include "agent/shell/machine.h"
#include "agent/shell/program.h"
#include "common/daemon/site_command.h"
#include "common/log.h"
#include "common/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_S 1.0

struct watcher {
    struct health_shell *shell;
    uint32_t position;
    const char *id;
    struct watch_request request;
    uint32_t last_xid;
    ev_io socket; /* active while its process is listened to */
    ev_timer retry;
};

struct health_shell {
    struct ev_loop *loop;
    const struct agent_settings *settings;
    struct agent **core;
    struct arena arena;
    struct program program;
    struct gpu_address_list gpus;
    struct watcher *watchers;   /* by position */
    VECTOR(uint32_t) processes; /* of watchers, until they are reaped */
    ev_child children;
    struct site_command check;
};

/* What NVIDIA's catalogue says of those that take a GPU out by default. */
static const struct xid {
    uint32_t number;
    const char *meaning;
} fatal_xids[] = {
    {48, "a double-bit ECC error"},
    {62, "its microcontroller has halted"},
    {64, "bad memory could not be retired"},
    {74, "an NVLink error"},
    {79, "it has fallen off the bus"},
    {95, "an uncontained memory error"},
    {119, "its GSP firmware does not answer"},
    {120, "an error of its GSP firmware"},
    {140, "an unrecovered ECC error"},
};

static void take_xid(struct watcher *watcher, uint32_t number)
{
    const struct agent_settings *settings = watcher->shell->settings;
    struct sentence why = {0};
    bool fatal = indices_hold(&settings->fatal_xids, number);
    sentence_add(&why, "Xid %u", number);
    for (const struct xid *xid = fatal_xids; xid < fatal_xids + COUNT_OF(fatal_xids); xid++) {
        if (xid->number == number) {
            sentence_add(&why, " (%s)", xid->meaning);
            fatal |= !settings->xids_stated;
        }
    }
    if (fatal)
        agent_gpu_failed(*watcher->shell->core, watcher->position, why.text);
    else if (number != watcher->last_xid)
        log_info("GPU %s has had %s, which does not drain it", watcher->id, why.text);
    watcher->last_xid = number;
}

static void take_error(const struct watcher *watcher, uint32_t number)
{
    struct agent *core = *watcher->shell->core;
    char why[64];
    snprintf(why, sizeof(why), "NVML gives error %u", number);
    if (number == NVML_ERROR_GPU_IS_LOST)
        agent_gpu_failed(core, watcher->position, "it has vanished (NVML says that it is lost)");
    else if (number == NVML_ERROR_NOT_FOUND)
        agent_gpu_failed(core, watcher->position, "it has vanished (NVML no longer lists it)");
    else if (number == NVML_ERROR_RESET_REQUIRED)
        agent_gpu_failed(core, watcher->position, "NVML says that it needs a reset");
    else
        agent_gpu_stalled(core, watcher->position, why);
}

static void hang_up(struct watcher *watcher)
{
    ev_timer_stop(watcher->shell->loop, &watcher->retry);
    if (!ev_is_active(&watcher->socket))
        return;
    ev_io_stop(watcher->shell->loop, &watcher->socket);
    close(watcher->socket.fd);
}

static void retry_later(struct watcher *watcher, const char *why)
{
    log_warning("GPU %s is not watched for a moment: %s", watcher->id, why);
    hang_up(watcher);
    ev_timer_set(&watcher->retry, RETRY_S, 0);
    ev_timer_start(watcher->shell->loop, &watcher->retry);
}

static void on_news(struct ev_loop *loop, ev_io *socket, int events)
{
    (void)loop, (void)events;
    struct watcher *watcher = CONTAINER_OF(socket, struct watcher, socket);
    struct agent *core = *watcher->shell->core;
    struct watch_news news;
    /* The core may let go of the GPU at any of these. */
    while (ev_is_active(socket)) {
        ssize_t size = recv(socket->fd, &news, sizeof(news), MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size != sizeof(news))
            retry_later(watcher, "its watcher has ended");
        else if (news.kind == NEWS_SAMPLE)
            agent_gpu_sampled(core, watcher->position, &news.sample);
        else if (news.kind == NEWS_XID)
            take_xid(watcher, news.number);
        else if (news.kind == NEWS_HANG)
            agent_gpu_stalled(core, watcher->position, "a call to NVML hangs");
        else if (news.kind == NEWS_ERROR)
            take_error(watcher, news.number);
        else
            log_warning("NVML reports no Xid errors of GPU %s", watcher->id);
    }
}

static bool start_watcher(struct watcher *watcher, struct error *error)
{
    struct health_shell *shell = watcher->shell;
    int ends[2];
    pid_t pid;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, ERROR_FAILED, "cannot make a socket for its watcher: %m");
    bool started = program_start(&shell->program, &ends[1], 1, &pid, error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return false;
    }
    VECTOR_PUSH(shell->processes, (uint32_t)pid);
    ev_io_set(&watcher->socket, ends[0], EV_READ);
    ev_io_start(shell->loop, &watcher->socket);
    return true;
}

/* If the socket is full, the question is put again to a new watcher. */
static void ask(struct watcher *watcher)
{
    struct error error;
    if (!ev_is_active(&watcher->socket) && !start_watcher(watcher, &error))
        retry_later(watcher, error.message);
    else if (send(watcher->socket.fd, &watcher->request, sizeof(watcher->request),
                  MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        retry_later(watcher, "its watcher does not listen");
}

static void on_retry(struct ev_loop *loop, ev_timer *retry, int events)
{
    (void)loop, (void)events;
    ask(CONTAINER_OF(retry, struct watcher, retry));
}

static void on_child(struct ev_loop *loop, ev_child *child, int events)
{
    (void)loop, (void)events;
    struct health_shell *shell = CONTAINER_OF(child, struct health_shell, children);
    EACH (pid, shell->processes)
        if ((pid_t)*pid == child->rpid)
            *pid = shell->processes.items[--shell->processes.count];
}

static void io_ask_gpu(void *context, uint32_t gpu, int64_t question)
{
    struct watcher *watcher = &((struct health_shell *)context)->watchers[gpu];
    watcher->request.question = question;
    ask(watcher);
}

static void io_leave_gpu(void *context, uint32_t gpu)
{
    hang_up(&((struct health_shell *)context)->watchers[gpu]);
}

static void on_check_ended(struct site_command *check, const char *failure)
{
    agent_check_ended(*CONTAINER_OF(check, struct health_shell, check)->core, failure);
}

static void io_check(void *context)
{
    struct health_shell *shell = context;
    const struct agent_settings *settings = shell->settings;
    char name[sizeof("GANGWAY_NODE=") + MAX_NAME_BYTES];
    snprintf(name, sizeof(name), "GANGWAY_NODE=%s", settings->name);
    site_command_run(&shell->check, shell->loop, settings->health_check,
                     &(struct text_list){(const char *[]){name}, 1}, settings->health_timeout_ms,
                     on_check_ended);
}

static int64_t io_memory_taken(void *context)
{
    (void)context;
    struct machine_limits limits = machine_limits();
    return machine_load(&limits).memory.taken;
}

struct health_setup health_setup_for(const struct node_spec *spec, const struct gpu_list *present,
                                     struct arena *arena)
{
    struct gpu_address_list gpus = {ARENA_NEW(arena, struct gpu_address, spec->gpu_uuids.count), 0};
    for (uint32_t i = 0; i < spec->gpu_uuids.count; i++) {
        const struct gpu *gpu = gpus_holder(present, spec->gpu_uuids.items[i]);
        if (gpu)
            gpus.items[gpus.count++] = (struct gpu_address){i, gpu->nvml_index};
    }
    return (struct health_setup){.gpus = gpus};
}

/* Returns the positions of the GPUs that have one. */
static struct index_list make_watchers(struct health_shell *shell, const struct node_spec *spec)
{
    const struct text_list *uuids = &spec->gpu_uuids;
    struct index_list positions = {ARENA_NEW(&shell->arena, uint32_t, shell->gpus.count), 0};
    shell->watchers = ARENA_NEW(&shell->arena, struct watcher, uuids->count);
    EACH (gpu, shell->gpus) {
        uint32_t i = gpu->position;
        struct watcher *watcher = &shell->watchers[i];
        *watcher =
            (struct watcher){shell, i, devices_find(&spec->devices, RESOURCE_GPU)->ids.items[i],
                             .request.nvml_index = gpu->nvml_index};
        snprintf(watcher->request.uuid, sizeof(watcher->request.uuid), "%s", uuids->items[i]);
        ev_init(&watcher->socket, on_news);
        ev_init(&watcher->retry, on_retry);
        positions.items[positions.count++] = i;
    }
    return positions;
}

struct health_shell *health_shell_new(struct ev_loop *loop, const struct agent_settings *settings,
                                      const struct health_setup *setup, struct agent **core,
                                      struct agent_options *options, struct error *error)
{
    struct health_shell *shell = NEW(struct health_shell);
    *shell = (struct health_shell){
        .loop = loop, .settings = settings, .core = core, .gpus = setup->gpus};
    options->health = (struct health_options){
        .io = {shell, io_ask_gpu, io_leave_gpu, io_check, io_memory_taken},
        .gpus = make_watchers(shell, &options->spec),
        .check_interval_ms = *settings->health_check ? settings->health_interval_ms : 0,
    };
    if (options->health.gpus.count && !program_find(&shell->program, GPU_WATCHER_PROGRAM, error)) {
        arena_clear(&shell->arena);
        free(shell);
        return NULL;
    }
    EACH (pid, setup->watchers)
        VECTOR_PUSH(shell->processes, *pid);
    if (setup->check)
        kill(-(pid_t)setup->check, SIGKILL);
    ev_child_init(&shell->children, on_child, 0, 0);
    ev_child_start(loop, &shell->children);
    return shell;
}

struct health_setup health_shell_hand_over(const struct health_shell *shell)
{
    return (struct health_setup){
        shell->gpus, {shell->processes.items, shell->processes.count}, (uint32_t)shell->check.pid};
}

bool health_shell_owns(const struct health_shell *shell, pid_t child)
{
    EACH (pid, shell->processes)
        if ((pid_t)*pid == child)
            return true;
    return child == shell->check.pid;
}

void health_shell_stop(struct health_shell *shell)
{
    site_command_forget(&shell->check);
}
