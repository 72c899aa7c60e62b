/* The files that `--file` names. "-" is standard input. */
#pragma once

#include "client/cli/command.h"
#include "client/parse/job_file.h"

/* The caller frees the text. It quits if the file cannot be read. */
struct span read_document_file(const char *path);
const char *file_title(const char *path);

/*
 * Adds what the job file says to the invocation, as flags of `sets`, which ends with NULL, and as
 * operands. The command line overrides it, but flags that repeat add up.
 */
struct job_file take_job_file(struct invocation *invocation, const char *path,
                              const struct flag *const *sets);
