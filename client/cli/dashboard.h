/* The addresses of the dashboard and of /metrics, for `dashboard` and `start`. */
#pragma once

#include "common/arena.h"
#include "protocol/transport/link.h"

/* It names the head's host if the dashboard listens on all addresses. */
const char *dashboard_url(struct address listening, const struct address *head, const char *path,
                          struct arena *arena);
