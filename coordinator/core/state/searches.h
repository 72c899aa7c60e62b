/* The history, as the core and the store both see it: ended jobs and groups, and searches of them.
 */
#pragma once

#include "protocol/heads.h"
#include "protocol/shares.h"

/* These numbers are stored. */
enum ending {
    ENDING_NONE,
    ENDING_REMOVED,
    ENDING_SUCCEEDED,
    ENDING_FAILED,
    ENDING_CANCELLED,
    ENDINGS,
};

/* What a record is found by. A text may be empty. */
struct history_terms {
    struct id id;
    const char *name;
    const char *user;
    enum ending ending;
    int64_t ended_age_ms;
};

enum {
    RECORD_SERIAL_BITS = 56, /* of a key, below its kind */
    SEARCH_ROWS = 1000,      /* the most that are found at once */
};

/* clang-format off */
/* Those with one of these ids, of any kind. */
SCHEMA_STRUCT(id_search, (LIST, ids, by_id), (BOOL, without_bytes, ));

/* The newest of a name, and two of those whose ids lie in a range. */
SCHEMA_STRUCT(reference_search,
    (INT, kind, ), (TEXT, name, MAX_NAME_BYTES), (ID, first_id, ), (ID, last_id, ));

/* Those of the key's kind that come after it, by rising key. An empty term matches all. */
SCHEMA_STRUCT(page_search,
    (INT, after_key, ), (TEXT, name, MAX_NAME_BYTES), (TEXT, user, MAX_NAME_BYTES),
    (COUNT, ending, ENDINGS));

/* Those that had ended by that age, oldest first. */
SCHEMA_STRUCT(oldest_search, (INT, kind, ), (INT, ended_age_ms, ), (COUNT, most, SEARCH_ROWS));

/* The sums of the charges that come after the cursor; see charges.h. */
SCHEMA_STRUCT(usage_search, (ENUM, by, usage_key), (STRUCT, after, usage_cursor));

SCHEMA_UNION(history_search, SEARCH_NONE,
    (SEARCH_IDS, ids, id_search),
    (SEARCH_REFERENCE, reference, reference_search),
    (SEARCH_PAGE, page, page_search),
    (SEARCH_USAGE, usage, usage_search),
    (SEARCH_BACKUP, backup, read_backup), /* no search, but it takes its turn with them */
    (SEARCH_OLDEST, oldest, oldest_search));
/* clang-format on */

struct history_row {
    int64_t key;
    struct id id;
    enum ending ending;
    struct bytes bytes; /* empty if they are damaged */
};
DECLARE_LIST(history_row);

struct history_found {
    struct history_row_list rows;
    struct usage_row_list usage;
    struct backup_piece backup;
    int64_t reached_key; /* if a page stopped before the end: the last key that it covers */
    struct error failure;
};
