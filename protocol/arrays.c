/* Sets of indices, the ids of an array's members, and the checks of both. */
#include "protocol/arrays.h"

#include "common/random.h"

#include <string.h>

enum {
    MARK_AT = 8,
    INDEX_BYTES = 4,
};

/* A member's own group has the last bit set. */
static const uint8_t MARK[] = {0xa7, 0x7a, 0x40, 0x00};

bool ranges_are_sound(const struct index_list *ranges)
{
    if (ranges->count % 2)
        return false;
    uint64_t count = 0;
    EACH_RANGE (range, *ranges) {
        if (range[0] > range[1] || range[1] > MAX_ARRAY_INDEX ||
            (range > ranges->items && range[0] <= range[-1] + 1))
            return false;
        count += range[1] - range[0] + 1;
    }
    return count <= MAX_ARRAY_JOBS;
}

uint32_t ranges_count(const struct index_list *ranges)
{
    uint32_t count = 0;
    EACH_RANGE (range, *ranges)
        count += range[1] - range[0] + 1;
    return count;
}

uint32_t ranges_seek(const struct index_list *ranges, uint32_t index)
{
    uint32_t low = 0;
    for (uint32_t high = ranges->count / 2; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (ranges->items[2 * middle + 1] < index)
            low = middle + 1;
        else
            high = middle;
    }
    return 2 * low;
}

bool ranges_hold(const struct index_list *ranges, uint32_t index)
{
    uint32_t place = ranges_seek(ranges, index);
    return place < ranges->count && ranges->items[place] <= index;
}

struct id array_id_from(struct id random)
{
    memcpy(random.bytes + MARK_AT, MARK, sizeof(MARK));
    memset(random.bytes + ID_BYTES - INDEX_BYTES, 0, INDEX_BYTES);
    return random;
}

/* It is its own inverse. The first bytes change too, since tables show only those. */
struct id member_id(struct id array, uint32_t index)
{
    uint32_t number = index + 1;
    uint64_t mixed = random_next(&(uint64_t){number});
    for (size_t i = 0; i < sizeof(mixed); i++)
        array.bytes[i] ^= (uint8_t)(mixed >> 8 * i);
    for (size_t i = 0; i < INDEX_BYTES; i++)
        array.bytes[ID_BYTES - 1 - i] ^= (uint8_t)(number >> 8 * i);
    return array;
}

uint32_t member_index(struct id member)
{
    uint32_t number = 0;
    for (size_t i = 0; i < INDEX_BYTES; i++)
        number |= (uint32_t)member.bytes[ID_BYTES - 1 - i] << 8 * i;
    return number - 1;
}

struct id member_group_id(struct id member)
{
    member.bytes[MARK_AT + sizeof(MARK) - 1] |= 1;
    return member;
}

bool id_is_a_members(struct id id)
{
    id.bytes[MARK_AT + sizeof(MARK) - 1] &= ~1;
    return memcmp(id.bytes + MARK_AT, MARK, sizeof(MARK)) == 0 && member_index(id) != UINT32_MAX;
}

struct id member_array_id(struct id member)
{
    return member_id(member, member_index(member));
}

struct sentence array_remark(const struct array_view *array, const char *reason)
{
    const struct tally counts[] = {{"pending", array->pending},
                                   {"running", array->running},
                                   {"succeeded", array->succeeded},
                                   {"failed", array->failed},
                                   {"cancelled", array->cancelled}};
    struct sentence out = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i].count)
            sentence_add(&out, "%s%lld %s", out.length ? ", " : "", (long long)counts[i].count,
                         counts[i].name);
    sentence_add(&out, "%s%s", *reason ? "; " : "", reason);
    return out;
}

static bool has_index_mark(const char *pattern)
{
    for (const char *mark = pattern; mark && (mark = strchr(mark, '%')) && mark[1]; mark += 2)
        if (mark[1] == 'i')
            return true;
    return false;
}

static bool array_check(struct id id, const struct job_spec *spec, struct error *error)
{
    const struct index_list *ranges = &spec->array->ranges;
    if (!ranges->count || !ranges_are_sound(ranges))
        return fail(error, ERROR_INVALID, "an array has from 1 job to the limit of %d",
                    MAX_ARRAY_JOBS);
    if (spec->launch.input || spec->launch.pty)
        return fail(error, ERROR_INVALID, "the jobs of an array take no input, and no terminal");
    if (spec->array->is_member ? member_index(id) != ranges->items[0]
                               : !id_equal(id, array_id_from(id)))
        return fail(error, ERROR_INVALID, "that id cannot be an array's, or that of its job");
    if (!spec->array->is_member && spec->name && strlen(spec->name) > MAX_ARRAY_NAME_BYTES)
        return fail(error, ERROR_INVALID, "an array's name is past the limit of %d bytes",
                    MAX_ARRAY_NAME_BYTES);
    return true;
}

bool job_ties_check(struct id id, const struct job_spec *spec, struct error *error)
{
    if ((spec->after || spec->array) && !spec->launch.command.count)
        return fail(error, ERROR_INVALID, "a job needs a command");
    if (spec->after && spec->after->succeeded.count + spec->after->ended.count > MAX_DEPENDENCIES)
        return fail(error, ERROR_INVALID,
                    "a job can wait for at most %d others: make those an array", MAX_DEPENDENCIES);
    if (!spec->array && has_index_mark(spec->launch.output))
        return fail(error, ERROR_INVALID,
                    "the output pattern has the mark '%%i', which only an array's may have");
    return !spec->array || array_check(id, spec, error);
}
