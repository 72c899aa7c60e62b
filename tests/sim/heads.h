/* The seeds that have three heads, each with the real election, over a model of etcd. */
#pragma once

#include "coordinator/heads/election.h"
#include "tests/sim/sim.h"

struct sim_head {
    struct place place;        /* its `mute` and `deaf` are towards etcd */
    struct election *election; /* NULL while it is down */
    struct coordinator *core;  /* while it believes that it leads */
    int64_t incarnation;
    int64_t reign;               /* counts its cores */
    int64_t effects_until_crash; /* negative unless a crash is on its way */
    int64_t core_turn_us;

    struct disk disk;
    struct log_position position;
    int64_t batches_held; /* of the cluster's history */
    bool has_backup;      /* in place of its store */
    int64_t disk_full_until_us;

    struct log_batch_list applying;
    struct log_position target;
    bool disk_is_busy;
    int64_t batch; /* the number of the one that its core waits for, or zero */
    bool batch_is_new;
    bool batch_is_safe;
    const struct history_search *search;
};

struct sim_heads {
    struct sim_head items[HEADS];
    uint32_t count;
    int64_t batches_applied; /* by any head: the length of the cluster's history */
    int64_t newest_term;
    uint32_t chunk_bytes;
    int64_t most_log_bytes;
    int64_t stranded_until_us;
    int64_t truce_until_us; /* etcd has lost its keys, and nothing else befalls the heads */
};

extern struct sim_heads heads;

/* heads.c */

void heads_init(void);
void heads_free(void);
void heads_start(void); /* those that are down */
void heads_crash(struct sim_head *head);
void heads_turn_soon(struct sim_head *head);

/* Tells the others, truly or not, that its process is gone. */
void heads_report_lost(struct sim_head *head);
void heads_restore_backup(void);

/* One that believes that it leads, and can be reached from there; or NULL. */
struct sim_head *heads_find_leader(const struct place *from);
bool heads_are_parted(const struct sim_head *head, const struct place *place);
void heads_receive(struct sim_head *head, struct principal principal, uint32_t connection,
                   struct bytes bytes);
void heads_disconnected(struct sim_head *head, uint32_t connection, bool by_peer);

/* The judges go by the newest leader's books, and take no notice of what another logs. */
bool heads_deposed_is_running(void);
const char *heads_unsettled(void);

/* head_faults.c */

void heads_harm(void);

/* With long overlaps, as soon as a fenced rank runs. True from then on, in place of other faults.
 */
bool heads_strand_a_node(void);

/* True while the heads' disks and their ways to etcd may fail by chance. */
bool heads_are_at_risk(void);

/* etcd.c */

void etcd_ask(void *context, const struct etcd_request *request);
void etcd_lose_quorum(int64_t until_us);
void etcd_take_snapshot(void);

/* Wipes it, or restores its snapshot. False if it has no quorum at present. */
bool etcd_lose_keys(void);
bool etcd_log_is_empty(void);
void etcd_free(void);
