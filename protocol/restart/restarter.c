#include "protocol/restart/restarter.h"

#include "common/daemon/log_file.h"
#include "common/log.h"

#include <assert.h>
#include <unistd.h>

enum {
    PATIENCE_S = 15,
};

static void refuse(struct restarter *restarter, const struct error *why)
{
    log_warning("not restarting: %s", why->message);
    ev_io_stop(restarter->loop, &restarter->caller);
    ev_timer_stop(restarter->loop, &restarter->patience);
    restart_refuse(restarter->caller.fd, why);
    ev_io_set(&restarter->caller, -1, EV_READ);
    restarter->passed = false;
    arena_clear(&restarter->arena);
}

static void on_trial_end(struct ev_loop *loop, ev_child *child, int events)
{
    (void)events;
    struct restarter *restarter = CONTAINER_OF(child, struct restarter, trial_end);
    ev_child_stop(loop, child);
    ev_timer_stop(loop, &restarter->patience);
    struct error error;
    restarter->passed = trial_judge(&restarter->trial, child->rstatus, &error);
    if (!restarter->passed)
        refuse(restarter, &error);
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct restarter *restarter = CONTAINER_OF(timer, struct restarter, patience);
    struct error error;
    error_set(&error, ERROR_FAILED, "no request came");
    if (restarter_child(restarter)) {
        kill(-restarter->trial.pid, SIGKILL);
        close(restarter->trial.output);
        ev_child_stop(loop, &restarter->trial_end);
        error_set(&error, ERROR_FAILED, "the new program did not get ready within %d s",
                  PATIENCE_S);
    }
    refuse(restarter, &error);
}

static bool start_trial(struct restarter *restarter, struct error *error)
{
    const struct restart_request *request = &restarter->request;
    if (!restart_read_request(restarter->caller.fd, &restarter->arena, &restarter->request))
        return fail(error, ERROR_INVALID, "the request cannot be read");
    if (stat(request->program, &restarter->tried) != 0)
        return fail(error, ERROR_FAILED, "cannot run %s: %m", request->program);
    struct parcel parcel = {0};
    bool started = restarter->pack(restarter->context, &parcel, error) &&
                   trial_start(request, &parcel, &restarter->trial, error);
    parcel_free(&parcel);
    return started;
}

static void on_request(struct ev_loop *loop, ev_io *caller, int events)
{
    (void)events;
    struct restarter *restarter = CONTAINER_OF(caller, struct restarter, caller);
    ev_io_stop(loop, caller);
    struct error error;
    if (!start_trial(restarter, &error)) {
        refuse(restarter, &error);
        return;
    }
    ev_child_init(&restarter->trial_end, on_trial_end, restarter->trial.pid, 0);
    ev_child_start(loop, &restarter->trial_end);
}

/* A command that finds the daemon busy with another signals again. */
static void on_signal(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)events;
    struct restarter *restarter = CONTAINER_OF(signal, struct restarter, signal);
    int caller = restarter->caller.fd < 0 ? restart_call(restarter->folder) : -1;
    if (caller < 0)
        return;
    ev_io_set(&restarter->caller, caller, EV_READ);
    ev_io_start(loop, &restarter->caller);
    ev_timer_again(loop, &restarter->patience);
}

void restarter_start(struct restarter *restarter, struct ev_loop *loop, const char *folder,
                     restarter_pack *pack, void *context)
{
    *restarter = (struct restarter){loop, folder, pack, .context = context};
    ev_io_init(&restarter->caller, on_request, -1, EV_READ);
    ev_timer_init(&restarter->patience, on_patience_over, 0, PATIENCE_S);
    ev_signal_init(&restarter->signal, on_signal, RESTART_SIGNAL);
    ev_signal_start(loop, &restarter->signal);
}

int restarter_child(const struct restarter *restarter)
{
    return ev_is_active(&restarter->trial_end) ? restarter->trial.pid : 0;
}

static bool is_as_tried(const struct restarter *restarter, struct error *error)
{
    const struct stat *tried = &restarter->tried;
    struct stat now;
    return (stat(restarter->request.program, &now) == 0 && now.st_ino == tried->st_ino &&
            now.st_ctim.tv_sec == tried->st_ctim.tv_sec &&
            now.st_ctim.tv_nsec == tried->st_ctim.tv_nsec) ||
           fail(error, ERROR_REFUSED, "%s has just changed: let the installation finish",
                restarter->request.program);
}

void restarter_finish(struct restarter *restarter)
{
    assert(restarter->passed);
    const struct restart_request *request = &restarter->request;
    struct parcel parcel = {0};
    struct error error;
    if (is_as_tried(restarter, &error) && restarter->pack(restarter->context, &parcel, &error)) {
        log_info("restarting as %s", request->program);
        daemon_flush_log();
        handover_execute(request->program, request, restarter->caller.fd, &parcel, &error);
    }
    parcel_free(&parcel);
    refuse(restarter, &error);
}
