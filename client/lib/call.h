/* One call, from its start to its result. */
#pragma once

#include "client/include/gangway.h"
#include "client/lib/traits.h"
#include "common/chain.h"

#include <jansson.h>
#include <stdatomic.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Where a call is kept: in one chain at a time, or in none. */
struct membership {
    struct chain *chain;
    struct chain_link link;
};

/* A result, or one page of a listing. */
struct part {
    struct chain_link link;
    const struct schema *schema;
    char value[];
};

struct piece {
    struct chain_link link;
    struct gangway_piece shown;
    bool lost_stdout; /* for GANGWAY_PIECE_MISSING: standard output is among what is missing */
    bool for_attempt; /* for a write: it is for `shown.attempt` alone, and is not replayed */
    char bytes[];
};

/* Runs on the background thread with the lock held. It finishes the call, or sends it again. */
typedef void result_handler(gangway_call *call, const struct result *result);

struct gangway_call {
    gangway_client *client; /* NULL for one made in a forked child */
    struct short_text id;
    struct chain_link unfinished;
    struct membership place;  /* where it waits to be served */
    struct membership record; /* among the finished calls, or the subcalls of a streams */

    struct operation *operation;
    result_handler *on_result;
    int64_t made_us;
    int64_t serial; /* the order in which calls were made */
    int64_t number; /* not zero while it is in flight */
    UT_hash_handle hh;
    int64_t since;
    enum operation_kind asked; /* these two while it looks for ARRAY.7; see arrays.c */
    uint32_t index;
    enum operation_kind asked_of_group; /* these two while it looks for a job's group */
    char *no_group;                     /* the refusal, should there be none */
    struct id spared;                   /* by a bulk cancel, which counts its pages in `index` */
    struct backup_file *backup;         /* until it finishes */
    bool changes;                       /* fixed from its start */
    bool may_have_run;                  /* it was sent on a connection that was lost */
    int64_t broadcasts;                 /* the connection's count when it was sent */
    bool abandoned;                     /* nobody holds it, so it is freed when it finishes */
    bool awaited;                       /* a thread has blocked on it */
    bool watched;
    void *context;

    /* Set last, so that whoever sees it finished may read the rest without the lock. */
    _Atomic enum gangway_code code;
    char *message;
    bool is_listing;
    struct chain parts;
    struct piece *piece; /* that was read, or is to be written */
    _Atomic(char *) json;
    _Atomic(json_t *) tree;
};

enum gangway_code public_code(enum error_code code);

/* False, after filling `to` unless that is NULL. */
bool publish_error(struct gangway_error *to, const struct error *from);

/*
 * These take the lock, and give NULL when memory runs out. A call that is started has a copy of
 * `operation`; `made` is the id of what it makes, or NULL. A refusal in a forked child says that
 * instead, and needs no `error`.
 */
gangway_call *call_start(gangway_client *client, const struct operation *operation,
                         result_handler *on_result, const struct id *made);
gangway_call *call_refuse(gangway_client *client, const struct error *error);

/* The rest need the lock held. A new call has failed already if the client has. */
gangway_call *call_new(gangway_client *client);
void call_move(struct membership *membership, struct chain *chain);
bool call_set_operation(gangway_call *call, const struct operation *operation);
void call_queue(gangway_call *call);
void call_send(gangway_call *call, const struct operation *operation); /* both; or it fails */
void call_leave_flight(gangway_call *call);

/* Each of these frees an abandoned call. */
void call_finish(gangway_call *call, enum gangway_code code, const char *message);
void call_finish_with(gangway_call *call, const struct schema *schema, const void *value);
/* For a failure that is no refusal: says so if the call may still take effect. */
void call_give_up(gangway_call *call, enum gangway_code code, const char *cause);
void call_run_out_of_memory(gangway_call *call);

/* Adds a copy to the call's result. */
bool call_keep(gangway_call *call, const struct schema *schema, const void *value);

/* The field that holds the value of a payload that has one. */
const struct field *payload_field(const struct payload *payload);

/* The plain handler: finishes the call with the result's refusal and payload. */
result_handler call_take_result;

/* The same for a listing that has only one page. */
result_handler call_take_listing;

/* The payload of a result that should have this kind; otherwise NULL, with the call failed. */
const struct payload *call_expect(gangway_call *call, const struct result *result,
                                  enum payload_kind kind);
