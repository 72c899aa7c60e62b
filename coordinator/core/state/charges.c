/*
 * A charge is stored as its two times, its id, its name, user and team, and then a name and an
 * amount for each resource. Numbers have eight bytes, lowest first, and texts end in a zero.
 */
#include "coordinator/core/state/charges.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <uthash.h>

#define HOUR_MS 3600e3

enum {
    KEYS_A_MILLISECOND = 256,
};

/* Until the end, its hours are amounts times milliseconds. */
struct usage_sum {
    struct usage_row row;
    uint32_t capacity;
    UT_hash_handle hh;
};

int64_t charge_least_key(int64_t ended_ms)
{
    return MAX(ended_ms, 0) * KEYS_A_MILLISECOND;
}

static char *put_number(char *at, int64_t number)
{
    uint64_t stored = htole64((uint64_t)number);
    return mempcpy(at, &stored, sizeof(stored));
}

static char *put_text(char *at, const char *text)
{
    return stpcpy(at, text) + 1;
}

struct bytes charge_encode(const struct charge *charge, struct arena *arena)
{
    size_t size = 2 * sizeof(int64_t) + ID_BYTES + strlen(charge->name) + strlen(charge->user) +
                  strlen(charge->team) + 3;
    EACH (resource, charge->amounts)
        size += strlen(resource->name) + 1 + sizeof(int64_t);
    char *bytes = ARENA_NEW(arena, char, size);
    char *at = put_number(put_number(bytes, charge->began_ms), charge->ended_ms);
    at = mempcpy(at, charge->id.bytes, ID_BYTES);
    at = put_text(put_text(put_text(at, charge->name), charge->user), charge->team);
    EACH (resource, charge->amounts)
        at = put_number(put_text(at, resource->name), resource->amount);
    return (struct bytes){(const uint8_t *)bytes, size};
}

static bool take(struct bytes *rest, void *value, size_t size)
{
    if (rest->size < size)
        return false;
    memcpy(value, rest->data, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

static bool take_number(struct bytes *rest, int64_t *number)
{
    uint64_t stored = 0;
    bool taken = take(rest, &stored, sizeof(stored));
    *number = (int64_t)le64toh(stored);
    return taken && *number >= 0;
}

static bool take_text(struct bytes *rest, const char **text)
{
    *text = (const char *)rest->data;
    size_t length = strnlen(*text, rest->size);
    if (length == rest->size || length > MAX_NAME_BYTES)
        return false;
    *rest = (struct bytes){rest->data + length + 1, rest->size - length - 1};
    return true;
}

static const char *keep(struct usage_sums *sums, const char *text)
{
    return arena_copy(sums->arena, text, strlen(text));
}

static struct usage_sum *sum_for(struct usage_sums *sums, const struct charge *charge)
{
    bool by_job = sums->by == USAGE_BY_JOB;
    const char *name = sums->by == USAGE_BY_USER ? charge->user : charge->team;
    size_t size = by_job ? ID_BYTES : strlen(name);
    struct usage_sum *sum;
    HASH_FIND(hh, sums->all, (by_job ? (const char *)&charge->id : name), size, sum);
    if (sum)
        return sum;
    sum = ARENA_NEW(sums->arena, struct usage_sum, 1);
    if (by_job)
        sum->row = (struct usage_row){
            .name = keep(sums, *charge->name ? charge->name : id_text(charge->id).text),
            .id = charge->id,
            .user = keep(sums, charge->user),
            .team = keep(sums, charge->team)};
    else
        sum->row = (struct usage_row){.name = keep(sums, name), .user = "", .team = ""};
    HASH_ADD_KEYPTR(hh, sums->all, (by_job ? (const char *)&sum->row.id : sum->row.name), size,
                    sum);
    sums->count++;
    return sum;
}

static double *total_of(struct usage_sums *sums, struct usage_sum *sum, const char *resource)
{
    struct resource_hours_list *totals = &sum->row.hours;
    EACH (total, *totals)
        if (strcmp(total->name, resource) == 0)
            return &total->hours;
    if (totals->count == sum->capacity) {
        sum->capacity = 2 * sum->capacity + 3;
        struct resource_hours *more = ARENA_NEW(sums->arena, struct resource_hours, sum->capacity);
        for (uint32_t i = 0; i < totals->count; i++)
            more[i] = totals->items[i];
        totals->items = more;
    }
    totals->items[totals->count].name = keep(sums, resource);
    return &totals->items[totals->count++].hours;
}

bool usage_sums_add(struct usage_sums *sums, struct bytes rest)
{
    struct charge charge;
    if (!take_number(&rest, &charge.began_ms) || !take_number(&rest, &charge.ended_ms) ||
        !take(&rest, charge.id.bytes, ID_BYTES) || !take_text(&rest, &charge.name) ||
        !take_text(&rest, &charge.user) || !take_text(&rest, &charge.team))
        return false;
    int64_t held_ms = charge.ended_ms - MAX(charge.began_ms, sums->from_ms);
    if (held_ms <= 0)
        return true;
    struct usage_sum *sum = sum_for(sums, &charge);
    for (struct resource resource; rest.size;) {
        if (!take_text(&rest, &resource.name) || !take_number(&rest, &resource.amount))
            return false;
        *total_of(sums, sum, resource.name) += (double)resource.amount * (double)held_ms;
    }
    return true;
}

struct usage_row_list usage_sums_end(struct usage_sums *sums)
{
    struct usage_row_list rows = {ARENA_NEW(sums->arena, struct usage_row, sums->count), 0};
    for (struct usage_sum *sum = sums->all; sum; sum = sum->hh.next) {
        EACH (total, sum->row.hours)
            total->hours *= amount_to_number(total->name, AMOUNT_ONE) / AMOUNT_ONE / HOUR_MS;
        rows.items[rows.count++] = sum->row;
    }
    HASH_CLEAR(hh, sums->all);
    return rows;
}
