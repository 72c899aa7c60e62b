/* What `gangway status` shows, in the scratch arena. */
#pragma once

#include "coordinator/core/state/state.h"

struct status_view view_status(const struct coordinator *core);
