/*
 * CUDA_VISIBLE_DEVICES, read as CUDA reads it. It lists indices, or UUIDs that may be cut short;
 * the first entry settles which. The list ends before the first entry that names no device, and a
 * list that names a device twice shows none.
 */
#include "agent/hardware/gpus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A slice of a GPU has a UUID of its own, which is not among those of whole GPUs. */
static bool is_slice(const char *id)
{
    return text_starts_with(id, "MIG-");
}

static bool is_uuid(const char *id)
{
    return text_starts_with(id, "GPU-") || is_slice(id);
}

/* -1 unless the text starts with an index. */
static long index_of(const char *text)
{
    char *end;
    long index = strtol(text, &end, 10);
    return end == text || index < 0 ? -1 : index;
}

static const struct gpu *find(const struct gpu_list *present, const char *id)
{
    if (!is_uuid(id)) {
        long index = index_of(id);
        return index >= 0 && index < present->count ? &present->items[index] : NULL;
    }
    const struct gpu *found = NULL;
    EACH (gpu, *present) {
        if (!text_starts_with(gpu->uuid, id))
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

static struct text_list first_indices(uint32_t count, struct arena *arena)
{
    struct text_list ids = {ARENA_NEW(arena, const char *, count), count};
    for (uint32_t i = 0; i < count; i++)
        ids.items[i] = arena_format(arena, "%u", i);
    return ids;
}

static bool repeats(const struct text_list *ids, const char *id)
{
    EACH (earlier, *ids)
        if (is_uuid(id) ? text_starts_with(*earlier, id) || text_starts_with(id, *earlier)
                        : strcmp(*earlier, id) == 0)
            return true;
    return false;
}

/* With `present` NULL, every well-formed entry is taken to name a device. */
static struct text_list parse(const struct gpu_list *present, const char *variable,
                              struct arena *arena)
{
    struct text_list ids = {ARENA_NEW(arena, const char *, MAX_NODE_INSTANCES), 0};
    char *rest = arena_copy(arena, variable, strlen(variable));
    for (char *entry; ids.count < MAX_NODE_INSTANCES && (entry = strsep(&rest, ","));) {
        entry += strspn(entry, " \t");
        entry[strcspn(entry, " \t\r\n")] = '\0';
        bool by_uuid = is_uuid(ids.count ? ids.items[0] : entry);
        if (by_uuid ? !is_uuid(entry) : index_of(entry) < 0)
            break;
        const char *id = by_uuid ? entry : arena_format(arena, "%ld", index_of(entry));
        if (present && (is_slice(id) ? present->count == 0 : !find(present, id)))
            break;
        if (repeats(&ids, id))
            return (struct text_list){0};
        ids.items[ids.count++] = id;
    }
    return ids;
}

static struct text_list as_uuids(const struct gpu_list *present, const struct text_list *ids,
                                 struct arena *arena)
{
    struct text_list uuids = {ARENA_NEW(arena, const char *, MAX_NODE_INSTANCES), 0};
    EACH (id, *ids) {
        const struct gpu *gpu = find(present, *id);
        const char *own = gpu && !is_uuid(*id) ? gpu->uuid : *id;
        struct text_list parts = gpu && gpu->split ? gpu->slices : (struct text_list){&own, 1};
        for (uint32_t i = 0; i < parts.count && uuids.count < MAX_NODE_INSTANCES; i++)
            if (!repeats(&uuids, parts.items[i]))
                uuids.items[uuids.count++] = parts.items[i];
    }
    return uuids;
}

struct text_list gpus_visible(const struct gpu_list *present, const char *visible_devices,
                              struct arena *arena)
{
    struct text_list ids = visible_devices ? parse(present, visible_devices, arena)
                                           : first_indices(present->count, arena);
    return present->indices_unsure ? as_uuids(present, &ids, arena) : ids;
}

bool gpus_stated(const struct gpu_list *present, uint32_t count, const char *visible_devices,
                 struct arena *arena, struct text_list *ids, struct error *error)
{
    *ids = gpus_visible(present, visible_devices, arena);
    if (ids->count < count)
        *ids = visible_devices ? parse(NULL, visible_devices, arena) : first_indices(count, arena);
    if (ids->count < count)
        return fail(error, ERROR_INVALID,
                    "--num-gpus is %u, but CUDA_VISIBLE_DEVICES='%s' shows %u: lower the one, or "
                    "change or unset the other",
                    count, visible_devices, ids->count);
    ids->count = count;
    return true;
}

const char *gpus_model(const struct gpu_list *present, const struct text_list *ids)
{
    const char *model = NULL;
    EACH (id, *ids) {
        const struct gpu *gpu = find(present, *id);
        if (!gpu || !*gpu->model || (model && strcmp(model, gpu->model) != 0))
            return NULL;
        model = gpu->model;
    }
    return model;
}

struct text_list gpus_uuids(const struct gpu_list *present, const struct text_list *ids,
                            struct arena *arena)
{
    struct text_list uuids = {ARENA_NEW(arena, const char *, ids->count), 0};
    bool any = false;
    EACH (id, *ids) {
        const struct gpu *gpu = find(present, *id);
        const char *uuid = gpu ? gpu->uuid : is_uuid(*id) ? *id : "";
        uuids.items[uuids.count++] = uuid;
        any |= *uuid != '\0';
    }
    return any ? uuids : (struct text_list){0};
}

const struct gpu *gpus_holder(const struct gpu_list *present, const char *uuid)
{
    EACH (gpu, *present)
        if (strcmp(gpu->uuid, uuid) == 0 || texts_hold(&gpu->slices, uuid))
            return gpu;
    return NULL;
}

/* After the brand, the words in capitals up to the first with a digit; or else all of the name. */
const char *gpus_accelerator_type(const char *model, struct arena *arena)
{
    const char *start = model + strcspn(model, " ");
    start += strspn(start, " ");
    size_t length = strspn(start, CAPITALS " ");
    if (isdigit((unsigned char)start[length])) {
        length += strspn(start + length, CAPITALS "0123456789");
    } else {
        start = text_starts_with(model, "NVIDIA ") ? start : model;
        length = strlen(start);
    }
    char *type = arena_copy(arena, start, length);
    for (char *space = type; (space = strchr(space, ' '));)
        *space = '-';
    return type;
}
