/*
 * Three heads and an etcd that answers within a millisecond. A store is the text of its batches,
 * one after another.
 */
#pragma once

#include "coordinator/heads/keys.h"
#include "tests/unit/heads/model/etcd.h"
#include "tests/unit/test.h"

enum cable {
    CABLE_WORKS,
    CABLE_DROPS_REQUESTS,
    CABLE_DROPS_ANSWERS,
};

struct head {
    char address[8];
    struct election *election; /* NULL while it is down */
    enum cable cable;
    bool paused;
    bool disk_full;

    const char *store;
    struct log_position position;
    bool leads;
    int terms; /* that it has led */
    const char *why_it_stopped;
    int copies;
    bool was_set_aside;

    bool asks;
    bool request_is_lost;
    struct etcd_request request;
    int64_t asked_us;
    bool applies;
    struct log_batch_list batches;
    struct log_position target;
    struct head *source;
};

struct rig {
    struct {
        struct head items[3];
        uint32_t count;
    } heads;
    struct memory_etcd etcd;
    struct election_options options; /* for heads that start */
    struct instant now;
    struct arena arena;
};

extern struct rig rig;
#define A (&rig.heads.items[0])
#define B (&rig.heads.items[1])
#define C (&rig.heads.items[2])

/* No head runs yet. */
void begin(struct election_options options);

/* A leads, and all three stores hold "1". */
void begin_with_three(struct election_options options);

void start(struct head *head);
void crash(struct head *head);
void pass(int64_t duration_ms);

/* Appends, and lets `duration_ms` pass. */
void append(struct head *head, const char *batch, int64_t duration_ms);
struct election_view view(struct head *head);
bool is_confirmed(const struct head *head);

/* The one head that believes that it leads, or NULL. */
struct head *leader(void);
void expect_stores(const char *text); /* of the heads that run */
