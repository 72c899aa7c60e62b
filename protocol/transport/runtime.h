/* nng's threads and its TLS engine, which start once in a process and never end. */
#pragma once

#include "common/error.h"

/* Before any other use of nng. After a success it does nothing; after a failure it tries again. */
bool runtime_start(struct error *error);

/* How many of them can work on handshakes at once. */
int runtime_task_threads(void);
