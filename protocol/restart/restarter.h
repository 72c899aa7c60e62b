/*
 * A daemon's part in `gangway restart`, on its event loop. The daemon goes on serving until the new
 * program has passed a trial with the daemon's present state.
 *
 *     idle -> signal -> awaits the request -> trial -> passed -> restarter_finish
 *
 * Whatever fails on the way is answered to the command, and leads back to idle.
 */
#pragma once

#include "protocol/restart/handover.h"

#include <ev.h>
#include <sys/stat.h>

/* Fills a zeroed parcel, for the trial and again for the handover. False refuses the restart. */
typedef bool restarter_pack(void *context, struct parcel *parcel, struct error *error);

struct restarter {
    struct ev_loop *loop;
    const char *folder;
    restarter_pack *pack;
    void *context;
    bool passed; /* the daemon is to call restarter_finish as soon as it can */

    ev_signal signal;
    ev_io caller; /* its descriptor is -1 while idle */
    ev_child trial_end;
    ev_timer patience;
    struct arena arena;
    struct restart_request request;
    struct stat tried; /* the program's file */
    struct trial trial;
};

/* `loop` is the default loop, and `folder` the daemon's. */
void restarter_start(struct restarter *restarter, struct ev_loop *loop, const char *folder,
                     restarter_pack *pack, void *context);

/* The process of the trial, or zero. */
int restarter_child(const struct restarter *restarter);

/* Hands over. Returns only if that was refused or failed. */
void restarter_finish(struct restarter *restarter);
