/* One agent core, with the test playing its coordinator and its shell. A test has one rig. */
#pragma once

#include "agent/core/handover.h"
#include "common/memory.h"
#include "protocol/message.h"
#include "tests/unit/test.h"

#define RIG_TOKEN "0123456789abcdef0123456789abcdef"

enum {
    RIG_HEARTBEAT_MS = 500,
};

struct rig_rank {
    struct rank_key key;
    struct text_list environment;
    int64_t fence_us;
    struct store_mark saved_mark; /* what was on disk when it started */
    int stops;
    int signals;
    bool at_once;
};

struct rig {
    struct agent *agent;
    struct arena arena;
    struct instant now;
    int64_t due_us;

    /* The coordinator's side. */
    struct store_mark mark;
    int64_t session;
    int64_t next_command;
    struct envelope sent;   /* in the last turn; MESSAGE_NONE if nothing was */
    struct agent_poll poll; /* the newest */

    /* The shell's side. */
    uint8_t ids_made;
    struct node_identity saved;
    bool disk_full;
    bool cannot_start;
    VECTOR(struct rig_rank) ranks;
    int64_t contact_us;
    int ports_left;
    struct output output;
    struct input_taken input;
    struct by_id_list kept;
    struct id purged;
};

extern struct rig rig;

/* The node has CPU=4, GPU=2 (ids 4 and 7), a=1 and b=1. `options` may add to that. */
void rig_boot(struct agent_options options);
/* Boots, joins and becomes ALIVE. */
void rig_start(void);
/* Hands over to a new core, which joins. Returns its inventory. */
const char *rig_restart(void);
/* Answers the join that was just sent. Returns the first poll's reports. */
const char *rig_welcome(void);

void rig_deliver(struct message message);
/* Runs a turn, and returns the kind of what it sent. */
enum message_kind rig_turn(void);
enum message_kind rig_turn_after(int64_t duration_ms);

/* An answer to the newest poll, with no commands. */
struct orders rig_orders(void);
enum message_kind rig_dismiss(enum verdict verdict);

/*
 * Each of these runs a turn, and returns its reports as words: "b0:PREPARED" for bundle 0,
 * "r1:HELD" or "r1:stopped" for rank 1, "kept" and "listed".
 */
const char *rig_reports(void);
const char *rig_command(struct command command);
const char *rig_end(uint32_t rank, struct rank_outcome outcome);

/* Asks, and returns the answer if it comes in the same turn. */
const struct answer *rig_ask(struct question question);
const struct answer *rig_answer(void);

/* The parts of commands, all in one group and one round. `resources` is like "CPU=1,GPU=0.5". */
struct id id_of(uint8_t number);
#define RIG_GROUP id_of(101)
#define RIG_JOB id_of(102)
struct bundle_key key_of(uint32_t bundle);
struct round_key the_round(void);
struct command prepare(uint32_t bundle, const char *resources, const char *picks);
struct command commit(uint32_t bundle);
struct command release(uint32_t bundle);
struct command lease(uint32_t rank, uint32_t bundle, const char *resources, const char *picks);
struct command start(void);
struct command stop(void);
struct command forget(void);

/* A committed bundle; and rank 0 running in bundle 0, which has one CPU. */
void rig_reserve(uint32_t bundle, const char *resources, const char *picks);
void rig_run_rank(int64_t fence_after_ms);

double rig_free(const char *resource);
struct agent_books rig_books(void);
struct text_list words(const char *text);
