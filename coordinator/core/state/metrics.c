/* The buckets that all histograms share. */
#include "coordinator/core/state/metrics.h"
#include "coordinator/core/state/state.h"

/* A creation takes about a millisecond when there is room, and may wait for days when not. */
const double UPPER_BOUNDS_SECONDS[HISTOGRAM_BUCKETS - 1] = {
    0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1,   0.25,
    1,       5,      15,    60,     300,   1800, 14400, 86400,
};

void histogram_add(struct histogram *histogram, int64_t duration_us)
{
    double seconds = (double)MAX(duration_us, 0) / SECOND_US;
    size_t bucket = 0;
    while (bucket < COUNT_OF(UPPER_BOUNDS_SECONDS) && seconds > UPPER_BOUNDS_SECONDS[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_seconds += seconds;
}
