/* A job as JSON, read into the flags that it stands for, and its command or roles. See values.h. */
#pragma once

#include "client/parse/group.h"

/* A flag that a file may have as a key. */
struct job_key {
    const char *name;
    bool is_switch;
    bool repeats;
};
DECLARE_LIST(job_key);

struct job_setting {
    uint32_t key;      /* its position among the keys */
    const char *value; /* as it would be typed; "" for a switch */
    size_t line;
};
DECLARE_LIST(job_setting);

struct job_file {
    struct job_setting_list settings;
    struct text_list command; /* a NULL follows it */
    const struct gangway_role *roles;
    size_t roles_count;
};

/* An error names the line. */
bool parse_job_file(struct span text, struct job_key_list keys, struct arena *arena,
                    struct job_file *file, struct error *error);
