/* nng's threads, which start once in a process and never end. */
#pragma once

#include "common/error.h"

enum {
    MAX_TASK_THREADS = 8
};

/* Before any other use of nng. After a success it does nothing; after a failure it tries again. */
bool runtime_start(struct error *error);
