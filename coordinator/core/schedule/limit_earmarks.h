/* Earmarks on a team's limit, which shares.c then holds its later groups to. */
#pragma once

#include "coordinator/core/state/state.h"

/* Makes, dates or ends the earmark of each team that has a limit. */
void limit_earmarks_review(struct coordinator *core);
