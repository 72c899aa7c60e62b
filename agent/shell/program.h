/* The programs that the agent starts, which are installed beside it. */
#pragma once

#include "protocol/restart/handover.h"

#include <sys/types.h>

struct program {
    const char *name;
    char path[48];
};

/* The folder above the one in which the programs were found, such as /usr. */
const char *programs_prefix(struct arena *arena);

/*
 * The program is held open and run by its descriptor. So the agent goes on starting the version
 * that it was built with when Gangway is upgraded or moved under it.
 */
bool program_find(struct program *program, const char *name, struct error *error);

/*
 * Starts it with every signal blocked, and in a session of its own, so that Ctrl-C reaches only the
 * agent. The descriptors in `handed` become its 3, 4 and so on.
 */
bool program_start(const struct program *program, const int *handed, int count, pid_t *pid,
                   struct error *error);

/* clang-format off */
SCHEMA_STRUCT(handed_program,
    (TEXT, name, MAX_NAME_BYTES),
    (COUNT, file, INT32_MAX),
    (TEXT, folder, MAX_PATH_BYTES)); /* where it was found */
/* clang-format on */

/* Those that were found. An agent that a failed restart returns to needs its own again. */
struct handed_program_list programs_hand_over(struct parcel *parcel);
void programs_take_back(const struct handed_program_list *programs);
void programs_let_go(const struct handed_program_list *programs);
