/* Attempts in which no rank has written output for the job's hang timeout. */
#pragma once

#include "coordinator/core/state/state.h"

/* After any change of its state or cause. */
void hang_watch(struct coordinator *core, struct job *job);
void hang_take_report(struct coordinator *core, const struct node *node,
                      const struct silence_report *report);
