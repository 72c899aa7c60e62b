/* Earmarks among groups. */
#pragma once

#include "coordinator/core/schedule/claims.h"

enum finding earmark_examine(struct coordinator *core, struct group *group);
