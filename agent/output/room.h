/*
 * Bounds the output that a node keeps: to its limit, and to half of the room that its disk would
 * have without it. When more is wanted:
 *
 * 1. The output of ended ranks goes, oldest first, and the middle of each before its two ends. The
 *    rest of a middle that is already cut goes before all others. But what ended last is left a
 *    quarter of the room, so that a job beside a flood can still be read.
 * 2. Running ranks are all allowed the same, at the highest level that fits, and cut their own
 *    middles. Each keeps its first and last segments, whatever it is allowed.
 */
#pragma once

#include "agent/supervisor/output_account.h"
#include "common/chain.h"
#include "protocol/model.h"

/* Set the first two, and zero the rest. */
struct room {
    const char *disk; /* any path on it */
    int64_t limit;
    struct chain running;
    struct chain ended; /* oldest first */
    struct chain cut;
    struct ended_job *jobs;
    int64_t ended_bytes;
};

/* A running rank's place. A zeroed one has none. */
struct room_tenant {
    struct output_account *account;
    struct chain_link link;
};

void room_enter(struct room *room, struct room_tenant *tenant, struct output_account *account);

/* Answers the tenant, if it is asking. */
void room_heed(struct room *room, struct room_tenant *tenant);

/* Its output, in the attempt's `folder`, is from now on that of an ended rank. */
void room_leave(struct room *room, struct room_tenant *tenant, struct id job, const char *folder,
                uint32_t rank);

/* Counts what an earlier agent left in an attempt's folder. After the last, call room_settle. */
void room_inherit(struct room *room, struct id job, const char *path);
void room_settle(struct room *room);

/* That job's output is being deleted. */
void room_forget(struct room *room, struct id id);

/* clang-format off */
/* For a restart: the output of one ended rank. */
SCHEMA_STRUCT(kept_output,
    (ID, job, ),
    (TEXT, folder, MAX_MESSAGE_BYTES),
    (COUNT, rank, MAX_BUNDLES),
    (INT, bytes, ),
    (BOOL, cut, ));
/* clang-format on */
struct kept_output_list room_hand_over(const struct room *room, struct arena *arena);
void room_take_over(struct room *room, const struct kept_output_list *kept);

/* For a tenant from before the restart. It keeps what it was allowed, until one of them asks. */
void room_readmit(struct room *room, struct room_tenant *tenant, struct output_account *account);
