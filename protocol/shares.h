/* Teams' terms, and the record of who has held what. */
#pragma once

#include "protocol/model.h"

enum {
    DEFAULT_MIN_RUNTIME_MS = 10 * 60 * 1000,
    MAX_TEAMS = 10000,
};

/* clang-format off */
SCHEMA_STRUCT(amounts, (MAP, list, resource));

/* A resource that a list does not name is not guaranteed, or not limited. A limit may be zero. */
SCHEMA_STRUCT(team_terms,
    (TEXT, name, MAX_NAME_BYTES),
    (MAP, guarantee, resource),
    (MAP, limit, resource),
    (INT, min_runtime_ms, ),
    (MAYBE_INT, default_time_limit_ms, ),
    (MAYBE_INT, max_time_limit_ms, ));

/* Only the terms whose flags are set change. */
SCHEMA_STRUCT(set_team,
    (STRUCT, terms, team_terms),
    (BOOL, guarantee, ),
    (BOOL, limit, ),
    (BOOL, min_runtime, ),
    (BOOL, default_time_limit, ),
    (BOOL, max_time_limit, ));

SCHEMA_STRUCT(team_view,
    (TEXT, name, MAX_NAME_BYTES),
    (MAP, guarantee, resource),
    (MAP, limit, resource),
    (MAP, held, resource),
    (COUNT, waiting, UINT32_MAX), /* groups */
    (INT, min_runtime_ms, ),
    (MAYBE_INT, default_time_limit_ms, ),
    (MAYBE_INT, max_time_limit_ms, ));

SCHEMA_STRUCT(team_page, (LIST, items, team_view));

SCHEMA_ENUM(usage_key, (USAGE_BY_USER, "user"), (USAGE_BY_TEAM, "team"), (USAGE_BY_JOB, "job"));

/* Where a reading of the record goes on. A zero one is the start, or, in a page, the end. */
SCHEMA_STRUCT(usage_cursor, (INT, key, ), (TIME, from, ));

SCHEMA_STRUCT(read_usage,
    (ENUM, by, usage_key),
    (MAYBE_INT, since_ms, ), /* ago, by the head's clock */
    (STRUCT, after, usage_cursor));

SCHEMA_STRUCT(resource_hours, (TEXT, name, MAX_NAME_BYTES), (REAL, hours, ));

/* Only a job's or group's row has an id, a user and a team. */
SCHEMA_STRUCT(usage_row,
    (TEXT, name, MAX_NAME_BYTES),
    (MAP, hours, resource_hours),
    (ID, id, ),
    (TEXT, user, MAX_NAME_BYTES),
    (TEXT, team, MAX_NAME_BYTES));

/* Rows of one name and id, in this page and the others, are to be added up. */
SCHEMA_STRUCT(usage_page, (LIST, items, usage_row), (STRUCT, next, usage_cursor));
/* clang-format on */
