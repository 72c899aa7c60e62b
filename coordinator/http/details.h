/* One job or node, as `show --json` gives it. */
#pragma once

#include "coordinator/http/askers.h"
#include "coordinator/http/printing.h"
#include "protocol/credentials/dashboard_key.h"

/* Answers with the call's `result`, since a page can well ask for what does not exist. */
void details_read(struct askers *askers, struct chores *chores, struct dashboard_pass pass,
                  const struct operation *show, struct visitor visitor);
