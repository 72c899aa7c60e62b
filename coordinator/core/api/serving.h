/* What handlers share: finding what a call names, in the history too, and knowing a repeat. */
#pragma once

#include "coordinator/core/api/access.h"

/* One call as it is being served. A handler that returns true has filled in `payload`, if any. */
struct serving {
    struct coordinator *core;
    struct caller caller;
    struct identity identity;
    enum rule rule;
    const struct operation *operation;
    int64_t since;
    bool first_sending; /* it cannot be a repeat */
    bool repeated;      /* the client says that it is one */
    bool deferred;      /* a wait will give the result */
    bool held;          /* it is to be served again, when the history has been searched */
    struct id subject;  /* what it has looked up last, for the log */
    struct payload payload;
    struct error *error;
};

/* True once what the search finds has been recalled. Until then the handler must change nothing. */
bool call_recall(struct serving *call, struct history_search search);

bool call_recall_ids(struct serving *call, struct by_id_list ids);

/* NULL if the operation's rule keeps the caller from it. */
struct entry *call_guard(struct serving *call, struct entry *entry);

struct entry *call_get(struct serving *call, const struct catalog *catalog, struct id id);
struct entry *call_resolve(struct serving *call, const struct catalog *catalog,
                           const char *reference);
struct listing call_listing(const struct serving *call, struct listing listing);
bool call_list(struct serving *call, const struct catalog *catalog, const struct listing *asked);
bool call_is_recent(const struct serving *call, int64_t revision);

/*
 * Recalls what a create or submit names, if that could be in the history. A user's id is not taken
 * on trust to be new: under that of another's job, they could read its output.
 */
bool call_recall_named(struct serving *call, struct id id, struct id group,
                       const struct dependencies *after);

/* The store's last room is kept for ending work, and for what becomes of the work that there is. */
bool call_has_room(const struct serving *call);

bool call_check_new_id(const struct serving *call, struct id id);

/* Recalls the array as well, if the id is a member's. */
struct job *call_get_job(struct serving *call, struct id id);
