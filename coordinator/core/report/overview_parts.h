/* The stages of an overview. Each adds to the piece, and returns true when it has reached its end.
 */
#pragma once

#include "coordinator/core/report/overview.h"

struct overview_piece {
    const struct coordinator *core;
    struct overview_cursor *cursor;
    uint64_t last_step;
    struct named_group *named; /* those in `holders` */
    VECTOR(struct overview_node) nodes;
    VECTOR(struct overview_holder) holders;
    VECTOR(struct overview_group) groups;
    VECTOR(struct overview_job) jobs;
    VECTOR(struct overview_user) users;
};

struct named_group {
    const struct group *group;
    UT_hash_handle hh;
};

/* Puts the group among the piece's `holders`, once. */
void piece_name_group(struct overview_piece *piece, const struct group *group);

/*
 * Walks a chain of a catalog from its end, or from where the last piece stopped. If that entry has
 * left memory meanwhile, this overview goes without the rest.
 */
bool piece_walk(struct overview_piece *piece, const struct catalog *catalog,
                const struct chain *chain,
                void (*visit)(struct overview_piece *piece, const struct entry *entry));

bool overview_list_nodes(struct overview_piece *piece);
bool overview_list_groups(struct overview_piece *piece);
bool overview_list_live_jobs(struct overview_piece *piece);
bool overview_list_ended_jobs(struct overview_piece *piece);
