/* What the kernel knows of this process. */
#pragma once

#include "coordinator/core/state/metrics.h"

/* Sets the descriptors and the memory. A figure that cannot be read now keeps its last value. */
void process_measure(struct process_metrics *metrics);

/* The processor time of this thread, which a pause or a busy machine does not inflate. */
int64_t process_thread_time_us(void);
