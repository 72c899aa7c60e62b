#pragma once

#include "common/error.h"

/* Sends log lines, and all else that is written to standard error, to FOLDER/NAME. */
bool daemon_open_log(const char *folder, const char *name, bool foreground, struct error *error);

/* From now on, lines below a warning wait for daemon_flush_log, so that many share one write. */
void daemon_gather_log(void);
void daemon_flush_log(void);
