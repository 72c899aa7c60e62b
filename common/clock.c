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
    struct short_text out = {0};
    struct tm parts = {0};
    time_t seconds = wall_ms / 1000;
    gmtime_r(&seconds, &parts);
    size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + length, sizeof(out.text) - length, ".%03dZ", (int)(wall_ms % 1000));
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
