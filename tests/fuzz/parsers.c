/*
 * Every parser of ours. The first byte of an input chooses one, and the rest is its text. A refusal
 * must have a printable sentence, and what is accepted must pass the checks that follow it.
 */
#include "agent/hardware/cgroup.h"
#include "agent/hardware/gpus.h"
#include "agent/mpi/pmi_line.h"
#include "agent/supervisor/files.h"
#include "agent/supervisor/kernel_file.h"
#include "client/parse/job_file.h"
#include "common/clock.h"
#include "common/memory.h"
#include "coordinator/core/state/charges.h"
#include "coordinator/shell/etcd/json_calls.h"
#include "coordinator/shell/standby/batches.h"
#include "protocol/arrays.h"
#include "protocol/credentials/personal_token.h"
#include "protocol/message.h"
#include "protocol/transport/address_list.h"
#include "tests/fuzz/etcd_values.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct arena arena;
static struct error error;

static bool accepted(bool parsed)
{
    if (parsed)
        return true;
    char *printable = arena_format(&arena, "%s", error.message);
    text_make_printable(printable);
    assert(error.code != ERROR_NONE && *printable && strcmp(printable, error.message) == 0);
    error = (struct error){0};
    return false;
}

static void try_numbers(struct span text)
{
    int64_t value;
    if (accepted(parse_integer(text.start, "a value", -5, 1000, &value, &error)))
        assert(value >= -5 && value <= 1000);
    if (accepted(parse_duration(text.start, "a value", &value, &error)))
        assert(value >= 0 && value <= MAX_DURATION_MS);
    if (accepted(parse_time_limit(text.start, "a value", &value, &error)))
        assert(value > 0 && value <= MAX_DURATION_MS);
    if (accepted(parse_amount(RESOURCE_CPU, text.start, &value, &error)))
        assert(value >= 0 && value <= MAX_AMOUNT);
    if (accepted(parse_typed_amount(RESOURCE_MEMORY, text.start, &value, &error)))
        assert(value >= 0 && value <= MAX_AMOUNT);

    struct index_list indices;
    if (accepted(parse_indices(text.start, "a value", &arena, &indices, &error)))
        EACH (index, indices)
            assert(*index < MAX_BUNDLES);
    uint32_t limit;
    if (accepted(parse_array(text.start, "a value", &arena, &indices, &limit, &error)))
        assert(indices.count && ranges_are_sound(&indices) && limit <= MAX_ARRAY_JOBS);
    if (accepted(parse_exit_codes(text.start, "a value", &arena, &indices, &error)))
        EACH (code, indices)
            assert(*code > 0 && *code <= MAX_EXIT_CODE);
    int signal;
    if (accepted(parse_timed_signal(text.start, "a value", &arena, &signal, &value, &error)))
        assert(signal > 0 && signal <= MAX_SIGNAL && value >= 0 && value <= MAX_DURATION_MS);
}

static void try_names(struct span text)
{
    struct label_list labels;
    struct device_set devices;
    struct selector selector;
    struct gangway_policy policy = {0};
    struct id id;
    if (accepted(parse_labels(text.start, &arena, &labels, &error)))
        assert(labels_check(&labels, NULL));
    if (accepted(parse_selector(text.start, &arena, &selector, &error)))
        assert(selectors_check(&(struct selector_list){&selector, 1}, NULL));
    if (id_parse(text.start, &id))
        assert(strcasecmp(id_text(id).text, text.start) == 0);
    accepted(parse_devices(text.start, &arena, &devices, &error));
    accepted(parse_strategy(text.start, "a value", &policy, &error));
    accepted(parse_on_loss(text.start, "a value", &policy, &error));
}

static void try_resources(struct span text)
{
    struct resource_list resources;
    if (accepted(parse_resources(text.start, &arena, &resources, &error)))
        EACH (resource, resources)
            assert(resource->amount > 0 && resource->amount <= MAX_AMOUNT);
    struct gangway_group_spec spec = {0};
    const char *arguments[] = {text.start, "2:CPU=1"};
    accepted(parse_bundles(&(struct text_list){arguments, 2}, &arena, &spec, &error));
}

static void try_group_file(struct span text)
{
    struct gangway_group_spec spec = {0};
    accepted(parse_group_file(text, &arena, &spec, &error));
}

static void try_address(struct span text)
{
    struct address_list list;
    if (!accepted(address_list_parse(text.start, &list, &error)))
        return;
    for (uint32_t i = 0; i < list.count; i++) {
        struct address again;
        assert(address_parse(address_text(&list.items[i]).text, &again, &error));
        assert(address_equal(&again, &list.items[i]));
    }
}

static void try_job_file(struct span text)
{
    static struct job_key keys[] = {{.name = "name"},
                                    {.name = "gpus"},
                                    {.name = "memory"},
                                    {.name = "resources"},
                                    {.name = "strategy"},
                                    {.name = "output"},
                                    {.name = "bundle-index"},
                                    {.name = "detach", .is_switch = true},
                                    {.name = "env", .repeats = true},
                                    {.name = "selector", .repeats = true}};
    struct job_file file;
    bool parsed =
        parse_job_file(text, (struct job_key_list){keys, COUNT_OF(keys)}, &arena, &file, &error);
    assert(parsed || text_starts_with(error.message, "line ") ||
           text_starts_with(error.message, "it is "));
    if (!accepted(parsed))
        return;
    assert(!file.command.count || (!file.command.items[file.command.count] && !file.roles_count));
    EACH (setting, file.settings)
        assert(setting->key < COUNT_OF(keys) && setting->line <= 1 + span_count(text, '\n'));
    for (size_t i = 0; i < file.roles_count; i++)
        assert(*file.roles[i].name && *file.roles[i].command[0] && file.roles[i].resources->name);
}

static void try_visible_devices(struct span text)
{
    struct gpu gpus[] = {{.uuid = "GPU-aa11", .model = "A"},
                         {.uuid = "GPU-ab22", .model = "A"},
                         {.uuid = "GPU-cc33", .model = "B"}};
    struct gpu_list present = {.items = gpus, .count = COUNT_OF(gpus)};
    struct text_list ids = gpus_visible(&present, text.start, &arena);
    assert(ids.count <= present.count);
    gpus_model(&present, &ids);
    if (accepted(gpus_stated(&present, 2, text.start, &arena, &ids, &error)))
        assert(ids.count == 2);
}

static void try_output_pattern(struct span text)
{
    struct rank_orders orders = {.launch = {.directory = "/work", .output = text.start}};
    const char *path = files_copy_path(&orders, &arena);
    assert(*text.start ? *path == '/' : !path);
}

/* The text is these files, parted by '|', under a folder "root" in the present one. */
static void try_cgroups(struct span text)
{
    static const char *const FILES[] = {
        "root/proc/self/mountinfo", "root/proc/self/cgroup",   "root/c/cpu.max",
        "root/c/a/memory.max",      "root/c/cpu.cfs_quota_us", "root/c/cpu.cfs_period_us",
    };
    /* Without dots, plain or escaped, and with the root's slash, no path leads out of it. */
    if (memchr(text.start, '.', text.size) || memmem(text.start, text.size, "56", 2))
        return;
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        struct span content = span_cut(&text, '|');
        int file = files_open_to_append(FILES[i], 0600);
        if (file < 0 || ftruncate(file, 0) != 0 || write(file, content.start, content.size) < 0)
            abort();
        close(file);
    }
    struct cgroup_limits limits = cgroup_limits("root/");
    assert(limits.cpus >= 0 && limits.memory > 0 && limits.threads > 0);
    const char *own = cgroup_own_folder("root/", &arena);
    assert(!own || text_starts_with(own, "root/"));
}

static void try_kernel_text(struct span text)
{
    const char *lines = arena_copy(&arena, text.start, text.size);
    assert(kernel_text_figure(lines, "Shmem:") == 0 || strstr(lines, "Shmem:"));
}

static void try_pmi_line(struct span text)
{
    struct pmi_line line = pmi_line_parse(arena_copy(&arena, text.start, text.size));
    assert(line.count <= MAX_PMI_FIELDS && strlen(pmi_line_get(&line, "cmd")) <= text.size);
}

static void try_personal_token(struct span text)
{
    const char *token = arena_format(&arena, "gangway-personal-1.%.*s", (int)text.size, text.start);
    struct credentials read = {0};
    if (personal_token_read(token, &read))
        assert(read.given_sizes[0] + read.given_sizes[1] <= sizeof(read.given));
}

/* What decodes must encode, and decode again. */
static void try_message(struct span text)
{
    struct envelope envelope;
    struct buffer encoded = {0};
    struct bytes bytes = {(const uint8_t *)text.start, text.size};
    if (!accepted(message_decode(bytes, &arena, &envelope, &error)))
        return;
    assert(message_encode(envelope.sender, &envelope.body, &encoded, &error));
    assert(message_decode(buffer_bytes(&encoded), &arena, &envelope, &error));
    buffer_free(&encoded);
}

static void try_etcd_answer(struct span text)
{
    struct etcd_answer answer;
    struct bytes bytes = {(const uint8_t *)text.start, text.size};
    if (!accepted(etcd_answer_read("URL", 200, bytes, &arena, &answer, &error)))
        return;
    assert(answer.revision > 0);
    EACH (pair, answer.pairs)
        assert(strlen(pair->key) + pair->value.size < text.size);
}

static void try_batch(struct span text)
{
    struct record_change_list changes;
    struct bytes bytes = {(const uint8_t *)text.start, text.size};
    if (!accepted(batch_decode(bytes, &arena, &changes, &error)))
        return;
    EACH (change, changes)
        assert(!change->filed ||
               (change->filed->name && change->filed->user && change->filed->ending < ENDINGS));
    assert(batch_decode(batch_encode(changes, &arena), &arena, &changes, &error));
}

/* A stored charge, twice. Its sums must be a page that a client can read. */
static void try_charge(struct span text)
{
    for (enum usage_key by = 0; by < usage_key_names.count; by++) {
        struct usage_sums sums = {.by = by, .arena = &arena};
        struct bytes bytes = {(const uint8_t *)text.start, text.size};
        bool sound = usage_sums_add(&sums, bytes);
        assert(usage_sums_add(&sums, bytes) == sound);
        struct usage_page page = {.items = usage_sums_end(&sums)};
        assert(page.items.count <= 1);
        EACH (row, page.items)
            EACH (total, row->hours)
                assert(isfinite(total->hours) && total->hours >= 0);
        struct buffer encoded = {0};
        assert(codec_encode(&usage_page_schema, &page, &encoded, &error));
        assert(codec_decode(&usage_page_schema, buffer_bytes(&encoded), &arena, &page, &error));
        buffer_free(&encoded);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const PARSERS[UINT8_MAX + 1])(struct span text) = {
        ['a'] = try_address,         ['c'] = try_cgroups,     ['f'] = try_group_file,
        ['j'] = try_job_file,        ['k'] = try_kernel_text, ['l'] = try_names,
        ['m'] = try_message,         ['n'] = try_numbers,     ['o'] = try_output_pattern,
        ['p'] = try_pmi_line,        ['r'] = try_resources,   ['t'] = try_personal_token,
        ['v'] = try_visible_devices, ['B'] = try_batch,       ['E'] = try_etcd_answer,
        ['V'] = try_etcd_values,     ['u'] = try_charge,
    };
    if (size == 0 || !PARSERS[data[0]])
        return 0;
    /* A block of its own, so that a read past its end is caught. */
    char *text = must_allocate(size, 1);
    memcpy(text, data + 1, size - 1);
    PARSERS[data[0]]((struct span){text, size - 1});
    free(text);
    arena_clear(&arena);
    return 0;
}
