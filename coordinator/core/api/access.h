/* Who is calling, and what they may do. The table in operations.c gives each operation a rule. */
#pragma once

#include "coordinator/core/state/state.h"

enum rule {
    RULE_MISSING, /* counts as the next */
    RULE_ADMINISTRATORS,
    RULE_OWNER, /* and administrators: every job or group that the call gets by id must be theirs */
    RULE_ANYONE,
};

/* Worked out anew for each call, so a change to a user holds from the next. */
struct identity {
    const struct user *user; /* NULL for the cluster's token */
    bool admin;
    struct id job; /* if it is a rank that calls */
    /* Its job runs on, but the token that submitted it was revoked. Only MPI is still served. */
    bool orphaned;
};

/* ERROR_TOKEN if the key is no longer good. */
bool access_identify(const struct coordinator *core, struct principal principal,
                     struct identity *identity, struct error *error);

const char *identity_name(const struct identity *identity);

/* Judges the operation as such, before anything that it names is looked up. */
bool access_check_rule(const struct identity *identity, enum rule rule,
                       const struct operation *operation, struct error *error);

bool access_check_owner(const struct coordinator *core, const struct identity *identity,
                        const struct entry *entry, struct error *error);

bool access_check_priority(const struct identity *identity, int64_t priority, struct error *error);

/* Makes new work the caller's, whatever the message says. `spec->own_group` is replaced. */
bool access_claim_group(const struct identity *identity, struct group_spec *spec,
                        struct error *error);
bool access_claim_job(const struct identity *identity, struct job_spec *spec, struct arena *arena,
                      struct error *error);

/* False if that client id is in another's use. */
bool access_may_speak_as(const struct coordinator *core, const struct peer *peer,
                         const struct identity *identity, struct id client);

/* A copy of a result without the ranks' last lines, where those are another's; or the same. */
const struct payload *access_hide_output(struct coordinator *core, struct principal principal,
                                         const struct payload *payload);
