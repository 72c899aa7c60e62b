/* Whole numbers, durations, amounts and ranges of indices. */
#include "client/parse/span.h"
#include "client/parse/values.h"
#include "common/clock.h"

#include "common/memory.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    LEAST_BARE_BYTES = 16 << 20,
};

static bool read_integer(struct span text, int64_t low, int64_t high, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text.start, &end, 10);
    return text.size && end == span_end(text) && errno == 0 && *value >= low && *value <= high;
}

bool parse_integer(const char *text, const char *what, int64_t low, int64_t high, int64_t *value,
                   struct error *error)
{
    return read_integer(span_trim(span_of(text)), low, high, value) ||
           fail(error, ERROR_INVALID,
                "%s must be a whole number from %lld to the limit of %lld, not '%.60s'", what,
                (long long)low, (long long)high, text);
}

/* Takes a decimal number, and the space after it, off `rest`. strtod alone would take 0x1 too. */
static bool take_number(struct span *rest, double *number)
{
    char *end;
    errno = 0;
    *number = strtod(rest->start, &end);
    size_t size = (size_t)(end - rest->start);
    if (size == 0 || size > rest->size || size > strspn(rest->start, "0123456789.eE+-"))
        return false;
    if (errno == ERANGE && *number == 0)
        *number = DBL_MIN; /* tiny is not the same as none */
    *rest = span_trim((struct span){end, rest->size - size});
    return true;
}

/* The unit in milliseconds, or zero. */
static double take_time_unit(struct span *rest)
{
    /* A name comes before those that it starts with. */
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"ms", 1},        {"second", 1e3}, {"sec", 1e3},     {"s", 1e3},
                 {"minute", 60e3}, {"min", 60e3},   {"m", 60e3},      {"hour", 3600e3},
                 {"hr", 3600e3},   {"h", 3600e3},   {"day", 86400e3}, {"d", 86400e3}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (span_skip(rest, units[i].name)) {
            if (units[i].name[1] && units[i].milliseconds > 1)
                span_skip(rest, "s");
            return units[i].milliseconds;
        }
    }
    return 0;
}

/* Slurm's HH:MM:SS, and D-HH with :MM and :SS if the user likes. Two numbers alone are unclear. */
static bool read_clock_time(struct span rest, double *total_ms)
{
    int64_t days = 0;
    bool has_days = span_count(rest, '-') > 0;
    size_t parts = span_count(rest, ':') + 1;
    if (has_days ? parts > 3 || !read_integer(span_cut(&rest, '-'), 0, INT32_MAX, &days)
                 : parts != 3)
        return false;
    int64_t seconds = 0;
    for (size_t i = 0; i < 3; i++) {
        int64_t part = 0;
        if (i < parts && !read_integer(span_cut(&rest, ':'), 0, i ? 59 : INT32_MAX, &part))
            return false;
        seconds = 60 * seconds + part;
    }
    *total_ms = 1e3 * (double)(86400 * days + seconds);
    return true;
}

static bool read_duration(struct span rest, double *total_ms)
{
    if (read_clock_time(rest, total_ms))
        return true;
    *total_ms = 0;
    for (bool first = true; first || rest.size; first = false) {
        double number;
        if (!take_number(&rest, &number) || number < 0)
            return false;
        double unit_ms = first && rest.size == 0 ? 1e3 : take_time_unit(&rest);
        if (unit_ms == 0)
            return false;
        *total_ms += number * unit_ms;
        rest = span_trim(rest);
    }
    return true;
}

bool parse_duration(const char *text, const char *what, int64_t *duration_ms, struct error *error)
{
    double total_ms;
    if (!read_duration(span_trim(span_of(text)), &total_ms))
        return fail(error, ERROR_INVALID,
                    "%s must be a duration such as 500ms, 30s, 5m, 2h or 01:30:00, not '%.60s'",
                    what, text);
    if (total_ms > (double)MAX_DURATION_MS)
        return fail(error, ERROR_INVALID, "%s %.60s is past the limit of %d days", what, text,
                    MAX_DURATION_DAYS);
    *duration_ms = total_ms > 0 && total_ms < 1 ? 1 : llround(total_ms);
    return true;
}

bool parse_time_limit(const char *text, const char *what, int64_t *duration_ms, struct error *error)
{
    struct span rest = span_trim(span_of(text));
    if (strcasecmp(text, "UNLIMITED") == 0 || strcasecmp(text, "INFINITE") == 0)
        return fail(error, ERROR_INVALID, "for no limit, leave %s out", what);
    struct span clock = rest;
    int64_t first;
    int64_t second;
    if (span_count(clock, ':') == 1 && read_integer(span_cut(&clock, ':'), 0, INT32_MAX, &first) &&
        read_integer(clock, 0, INT32_MAX, &second))
        return fail(error, ERROR_INVALID,
                    "%s %.60s could be minutes or hours: write %dm%ds or %dh%dm", what, text,
                    (int)first, (int)second, (int)first, (int)second);
    if (!parse_duration(text, what, duration_ms, error))
        return false;
    if (*duration_ms == 0)
        return fail(error, ERROR_INVALID,
                    "%s %.60s would end the job at once: for no limit, leave it out", what, text);
    double number;
    return !take_number(&rest, &number) || rest.size ||
           fail(error, ERROR_INVALID, "%s %g could be minutes or seconds: write %gm or %gs", what,
                number, number, number);
}

static double take_size_unit(struct span *rest)
{
    static const char *const prefixes[] = {"K", "M", "G", "T"};
    double bytes = 1;
    for (size_t i = 0; i < COUNT_OF(prefixes) && bytes == 1; i++) {
        if (span_skip(rest, prefixes[i])) {
            bytes = ldexp(1, 10 * (int)(i + 1));
            span_skip(rest, "i");
        }
    }
    span_skip(rest, "B");
    return bytes;
}

bool parse_amount(const char *resource, const char *text, int64_t *amount, struct error *error)
{
    bool is_memory = strcmp(resource, RESOURCE_MEMORY) == 0;
    struct span rest = span_trim(span_of(text));
    double number;
    bool read = take_number(&rest, &number);
    if (read && is_memory)
        number *= take_size_unit(&rest);
    if (!read || rest.size)
        return fail(error, ERROR_INVALID,
                    "the amount of %.128s is not a number ('%.60s'): write it as in %s", resource,
                    text, is_memory ? "512M or 4G" : "2 or 0.5");
    return amount_from_number(resource, number, amount, error);
}

bool parse_typed_amount(const char *resource, const char *text, int64_t *amount,
                        struct error *error)
{
    struct span rest = span_trim(span_of(text));
    double number;
    if (strcmp(resource, RESOURCE_MEMORY) == 0 && take_number(&rest, &number) && !rest.size &&
        number > 0 && number < LEAST_BARE_BYTES)
        return fail(error, ERROR_INVALID,
                    "%.9g has no unit, and could be megabytes or bytes: write %.9gM or %.9gB",
                    number, number, number);
    return parse_amount(resource, text, amount, error);
}

/* 7, or a rising range such as 0-15. */
static bool read_range(struct span range, int64_t *first, int64_t *last)
{
    bool single = span_count(range, '-') == 0;
    struct span low = span_cut(&range, '-');
    return read_integer(low, 0, INT64_MAX, first) &&
           read_integer(single ? low : span_trim(range), *first, INT64_MAX, last);
}

/* Counts the indices, and stores them if there is room for that. */
static bool read_ranges(const char *text, const char *what, struct index_list *indices,
                        struct error *error)
{
    struct span rest = span_of(text);
    indices->count = 0;
    for (size_t ranges = span_count(rest, ',') + 1; ranges; ranges--) {
        int64_t first;
        int64_t last;
        if (!read_range(span_cut(&rest, ','), &first, &last))
            return fail(error, ERROR_INVALID,
                        "%s must be indices and rising ranges, as in 0-15,20, not '%.60s'", what,
                        text);
        if (last >= MAX_BUNDLES || indices->count + (last - first) >= MAX_BUNDLES)
            return fail(error, ERROR_INVALID, "%s %.60s is past the limit of %d bundles a group",
                        what, text, MAX_BUNDLES);
        for (int64_t index = first; indices->items && index <= last; index++)
            indices->items[indices->count + (index - first)] = (uint32_t)index;
        indices->count += (uint32_t)(last - first + 1);
    }
    return true;
}

bool parse_indices(const char *text, const char *what, struct arena *arena,
                   struct index_list *indices, struct error *error)
{
    *indices = (struct index_list){0};
    if (!read_ranges(text, what, indices, error))
        return false;
    indices->items = ARENA_NEW(arena, uint32_t, indices->count);
    return read_ranges(text, what, indices, error);
}

/* As read_ranges, for an array. */
static bool read_array(struct span rest, const char *what, struct index_list *indices,
                       struct error *error)
{
    struct span whole = rest;
    indices->count = 0;
    for (size_t ranges = span_count(rest, ',') + 1; ranges; ranges--) {
        struct span stride = span_cut(&rest, ',');
        bool strides = span_count(stride, ':');
        struct span range = span_cut(&stride, ':');
        int64_t first;
        int64_t last;
        int64_t step = 1;
        if (!read_range(range, &first, &last) ||
            (strides && !read_integer(span_trim(stride), 1, MAX_ARRAY_INDEX, &step)))
            return fail(error, ERROR_INVALID,
                        "%s must be indices and rising ranges, as in 0-199, 1,5,9-12 or 0-15:4, "
                        "not '%.*s'",
                        what, SPAN_SHOWN(whole));
        if (last > MAX_ARRAY_INDEX || indices->count + (last - first) / step >= MAX_ARRAY_JOBS)
            return fail(error, ERROR_INVALID,
                        "%s %.*s is past the limit of %d jobs, with indices up to %d", what,
                        SPAN_SHOWN(whole), MAX_ARRAY_JOBS, MAX_ARRAY_INDEX);
        for (int64_t index = first; index <= last; index += step, indices->count++)
            if (indices->items)
                indices->items[indices->count] = (uint32_t)index;
    }
    return true;
}

static int compare_indices(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

bool parse_array(const char *text, const char *what, struct arena *arena, struct index_list *ranges,
                 uint32_t *limit, struct error *error)
{
    struct span rest = span_of(text);
    struct span list = rest;
    int64_t most = 0;
    if (limit && span_count(rest, '%')) {
        list = span_cut(&rest, '%');
        if (!read_integer(span_trim(rest), 1, MAX_ARRAY_JOBS, &most))
            return fail(error, ERROR_INVALID,
                        "%s takes after its %% how many may run at once, from 1 to %d, not '%.*s'",
                        what, MAX_ARRAY_JOBS, SPAN_SHOWN(rest));
    }
    if (limit)
        *limit = (uint32_t)most;
    struct index_list indices = {0};
    if (!read_array(list, what, &indices, error))
        return false;
    indices.items = ARENA_NEW(arena, uint32_t, indices.count);
    *ranges = (struct index_list){ARENA_NEW(arena, uint32_t, 2 * (size_t)indices.count), 0};
    if (!indices.items || !ranges->items)
        return fail_no_memory(error);
    read_array(list, what, &indices, error);
    SORT(indices, compare_indices);
    EACH (index, indices) {
        if (!ranges->count || *index > ranges->items[ranges->count - 1] + 1) {
            ranges->items[ranges->count] = *index;
            ranges->count += 2;
        }
        ranges->items[ranges->count - 1] = *index;
    }
    return true;
}
