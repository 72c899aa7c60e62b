/* Letting waiting groups claim room. */
#pragma once

#include "coordinator/core/schedule/claims.h"

/*
 * Lets waiting groups evict others or earmark room for a known date, and, when the first group of
 * `passer` is about to be placed ahead of them, earmark room. True if one did: the queue may then
 * have changed.
 */
bool claims_review(struct coordinator *core, const struct line *passer);

/* Before each step of a pass: lets groups earmark a part of their teams' limits. */
void limits_review(struct coordinator *core);
