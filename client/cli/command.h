/* What every command is built from: its entry in the table of commands, and its flags. */
#pragma once

#include "client/cli/exit.h"
#include "common/arena.h"
#include "common/memory.h"

enum {
    MAX_FLAG_SETS = 10,
    MANY_OPERANDS = INT32_MAX,
};

/* A set of flags is an array that ends with {0}. */
struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls its value; NULL for a switch */
    const char *help;
    bool repeats;      /* otherwise a second value is refused */
    bool may_be_empty; /* otherwise '', which an unset variable leaves, is refused */
    char letter;
};

#define FLAG(name_, value_, ...)                                \
    {                                                           \
        .name = (name_), .value = (value_), .help = __VA_ARGS__ \
    }

extern const struct flag cluster_flags[]; /* --address, --token-file */
extern const struct flag json_flags[];    /* --json */

struct given_flag {
    const struct flag *flag;
    const char *value;
    const char *origin; /* "job.json: line 3", or NULL on the command line */
};

struct invocation {
    const struct command *command;
    struct text_list operands; /* a NULL follows them */
    VECTOR(struct given_flag) flags;
    struct arena arena; /* lasts as long as the command */
};

struct command {
    const char *name;     /* one word or two: "status", "group create" */
    const char *operands; /* as help shows them, or NULL */
    uint32_t least_operands;
    uint32_t most_operands;
    bool operands_end_flags; /* what follows the first operand is not ours to read */
    const char *summary;     /* one line */
    const char *details;     /* for its own help, or NULL */
    const char *example;     /* one or more lines */
    const struct flag *flags[MAX_FLAG_SETS];
    int (*run)(struct invocation *invocation); /* gives the exit status */
};

#define ONE_OPERAND(shown) .operands = (shown), .least_operands = 1, .most_operands = 1
#define SOME_OPERANDS(shown) \
    .operands = (shown), .least_operands = 1, .most_operands = MANY_OPERANDS

/* `arguments` start after the command's name. --help prints the help and exits. */
void invocation_parse(struct invocation *invocation, int count, char **arguments);

/* `name` must be one of the command's flags. */
bool flag_given(const struct invocation *invocation, const char *name);
const char *flag_text(const struct invocation *invocation, const char *name); /* or NULL */
const char *flag_path(struct invocation *invocation, const char *name); /* the same, with ~/ */
struct text_list flag_texts(struct invocation *invocation, const char *name); /* a NULL follows */

/* For an error about its value: "--ranks", after the place in a file that it came from. */
const char *flag_title(const struct invocation *invocation, const char *name);

/* Each gives `absent` if the flag was not given. */
int64_t flag_integer(struct invocation *invocation, const char *name, int64_t low, int64_t high,
                     int64_t absent);
int64_t flag_duration_ms(struct invocation *invocation, const char *name, int64_t absent);
int64_t flag_job_time_limit_ms(struct invocation *invocation, const char *name); /* or zero */
int64_t flag_amount(struct invocation *invocation, const char *name, const char *resource,
                    int64_t absent);

/* Refuses the two flags together. */
void flags_exclude(const struct invocation *invocation, const char *one, const char *other);

void print_command_help(const struct command *command);
