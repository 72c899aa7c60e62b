/* Letting waiting groups claim room. */
#pragma once

#include "coordinator/core/schedule/claims.h"

/*
 * Lets waiting groups evict others, and, when the first group of `passer` is about to be placed
 * ahead of them, earmark room. True if one did: the queue may then have changed.
 */
bool claims_review(struct coordinator *core, const struct line *passer);
