#include "common/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_US + now.tv_nsec / 1000;
}

struct instant clock_now(void)
{
    return (struct instant){.steady_us = read_us(CLOCK_BOOTTIME),
                            .wall_ms = read_us(CLOCK_REALTIME) / MILLISECOND_US};
}

struct short_text time_text(int64_t wall_ms)
{
    /* Lines of the log and events come many to a second. */
    static _Thread_local struct {
        time_t seconds;
        size_t length;
        struct short_text out;
    } last;
    if (!last.length || last.seconds != wall_ms / 1000) {
        struct tm parts = {0};
        last.seconds = wall_ms / 1000;
        gmtime_r(&last.seconds, &parts);
        last.length =
            strftime(last.out.text, sizeof(last.out.text), "%Y-%m-%dT%H:%M:%S.000Z", &parts);
    }
    struct short_text out = last.out;
    for (int64_t ms = wall_ms % 1000, at = (int64_t)last.length - 2; ms > 0; ms /= 10)
        out.text[at--] = (char)('0' + ms % 10);
    return out;
}

static struct short_text two_units(long long large, char large_unit, int small, char small_unit)
{
    struct short_text out;
    if (small)
        snprintf(out.text, sizeof(out.text), "%lld%c%d%c", large, large_unit, small, small_unit);
    else
        snprintf(out.text, sizeof(out.text), "%lld%c", large, large_unit);
    return out;
}

struct short_text duration_text(int64_t duration_ms)
{
    long long seconds = duration_ms / 1000;
    int tenths = (int)(duration_ms % 1000 / 100);
    if (seconds >= 86400)
        return two_units(seconds / 86400, 'd', (int)(seconds % 86400 / 3600), 'h');
    if (seconds >= 3600)
        return two_units(seconds / 3600, 'h', (int)(seconds % 3600 / 60), 'm');
    if (seconds >= 60)
        return two_units(seconds / 60, 'm', (int)(seconds % 60), 's');

    struct short_text out;
    if (seconds < 1)
        snprintf(out.text, sizeof(out.text), "%lldms", (long long)duration_ms);
    else if (seconds < 10 && tenths)
        snprintf(out.text, sizeof(out.text), "%lld.%ds", seconds, tenths);
    else
        snprintf(out.text, sizeof(out.text), "%llds", seconds);
    return out;
}
