/*
 * A cluster in one thread: the real coordinator and agent cores, talking in encoded messages, on a
 * clock, network, disk and process table that the caller moves. Messages take no time, and nothing
 * happens unless it is asked for. A process has one world at a time.
 */
#pragma once

#include "tests/unit/coordinator/world/client.h"
#include "tests/unit/coordinator/world/disk.h"
#include "tests/unit/coordinator/world/machine.h"

/* The head, as other machines reach it. No socket is ever opened. */
#define HEAD_ADDRESS "10.0.0.1"

enum direction {
    TO_COORDINATOR,
    TO_AGENT,
};

struct world {
    struct instant now;
    struct arena arena; /* cleared by world_end */

    struct coordinator_options options;
    struct coordinator *core; /* NULL while it is down */
    bool paused;
    int64_t due_us;
    struct disk disk;
    int64_t sync_ms;                   /* how long the disk takes over a batch */
    const struct record_change *batch; /* on its way there, until: */
    int64_t synced_us;
    size_t batch_count;
    const struct history_search *search; /* takes no time */

    VECTOR(struct machine *) machines;
    VECTOR(struct client *) clients;
    uint32_t connections;
    uint32_t ids;

    bool watching;
    VECTOR(struct event *) events; /* broadcast while `watching` */
    uint32_t broadcasts;
    uint32_t overlaps; /* ranks that started beside another attempt of their job */

    /* If set, it sees each message between an agent and the coordinator as that is delivered. */
    void (*intercept)(struct machine *machine, enum direction direction, struct buffer *message);
};

extern struct world world;

/* With an empty disk and a running coordinator. Options that are zero get their defaults. */
void world_begin(struct coordinator_options options);
void world_end(void);

/* Ids differ in their first bytes, and are never used twice. */
struct id world_new_id(void);

/* A copy of at least one byte, for buffer_free. */
struct buffer buffer_holding(struct bytes bytes);

/* Does one thing that is due now, such as delivering one message. False if there is none. */
bool world_step(void);
void world_settle(void);
void world_pass_ms(int64_t duration_ms);

/* As `kill -9`: what is on the wires is lost. */
void head_kill(void);

/* False, leaving it down, if it refuses the store. */
bool head_start(struct error *error);

bool head_is_running(void);

/* Gives the running coordinator a message, or word of a closed connection, and then a turn. */
void head_receive(uint32_t connection, struct bytes bytes);
void head_receive_from(struct principal principal, uint32_t connection, struct bytes bytes);
void head_lose_connection(uint32_t connection);
