/* The limits that users can meet. docs/cli.md lists them; input past one is refused by name. */
#pragma once

enum {
    MAX_BUNDLES = 65536, /* in a group, dropped ones included; also ranks in a job */
    MAX_BUNDLE_RESOURCES = 64,
    MAX_NODE_RESOURCES = 256,
    MAX_NODE_LABELS = 256,
    MAX_NODE_INSTANCES = 1024,
    MAX_SELECTORS = 64, /* for a group, and again for each bundle */
    MAX_SELECTOR_VALUES = 1024,
    MAX_NAME_BYTES = 128,
    MAX_PATH_BYTES = 4096,
    MAX_SENTENCE_BYTES = 4096, /* a reason, or the last lines of a rank's standard error */
    MAX_MESSAGE_BYTES = 16 << 20,
    MAX_NODES = 20000,
    MAX_LIVE_GROUPS = 1000000,
    MAX_LIVE_JOBS = 1000000,
    MAX_KEPT = 1000000,     /* removed groups and ended jobs, each */
    MAX_REMEMBERED = 10000, /* dead nodes and returned leases, each */
    MAX_SIGNAL = 64,
    MAX_EXIT_CODE = 255,
    MAX_ARRAY_JOBS = 200000,
    MAX_ARRAY_INDEX = 999999999,
    MAX_DEPENDENCIES = 1000, /* of one job */
    MAX_DURATION_DAYS = 3650,
};

/* Of `gangway start --head`. */
enum {
    DEFAULT_NODE_TIMEOUT_MS = 30 * 1000,
    DEFAULT_OWNER_TIMEOUT_MS = 5 * 60 * 1000,
    DEFAULT_EARMARK_LIMIT_MS = 15 * 60 * 1000,
    MIN_NODE_TIMEOUT_MS = 1000,
    MIN_OWNER_TIMEOUT_MS = 2000,
    MIN_KEEP_MS = 1000,
};

#define DEFAULT_KEEP_MS (30LL * 24 * 60 * 60 * 1000)
