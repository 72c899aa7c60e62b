/* Records that decode, but that no coordinator would have written. The fuzzer found these. */
#include "coordinator/core/persist/format.h"
#include "coordinator/core/state/records.h"
#include "tests/unit/coordinator/fixture.h"

static struct record *first_record(enum record_kind kind)
{
    struct record *record = world.disk.records;
    while (record && record->key >> RECORD_SERIAL_BITS != kind)
        record = record->hh.next;
    ck_assert_ptr_nonnull(record);
    return record;
}

static void read_first(enum record_kind kind, void *value)
{
    const struct record *record = first_record(kind);
    ck_assert(codec_decode(stored_schema((int)kind), (struct bytes){record->data, record->size},
                           &world.arena, value, NULL));
}

static void restart_with(enum record_kind kind, const void *value)
{
    struct buffer encoded = {0};
    ck_assert(codec_encode(stored_schema((int)kind), value, &encoded, NULL));
    struct record_change change = {first_record(kind)->key, .bytes = buffer_bytes(&encoded)};
    head_kill();
    ck_assert(disk_write(&world.disk, &change, 1, NULL));
    buffer_free(&encoded);
    start_head();
}

TEST(a_node_that_names_an_owner_can_be_forgotten)
{
    begin_with((struct coordinator_options){.remembered = 1});
    add_nodes(3, "CPU=1");
    struct node_record record;
    read_first(RECORD_NODE, &record);
    record.entry.owner = world_new_id();
    restart_with(RECORD_NODE, &record);
    remove_node("n1");
    remove_node("n2");
    pass(DEFAULT_OWNER_TIMEOUT_MS + MINUTE_MS);
    expect_node("n3", "ALIVE");
}

TEST(a_removed_group_that_names_an_owner_can_be_forgotten)
{
    begin_with((struct coordinator_options){.keep_ms = MINUTE_MS});
    create("first", "CPU=1");
    remove_group("first");
    struct group_record record;
    read_first(RECORD_GROUP, &record);
    record.entry.owner = world_new_id();
    restart_with(RECORD_GROUP, &record);
    pass(DEFAULT_OWNER_TIMEOUT_MS + MINUTE_MS);
    ck_assert_int_eq(status()->groups.items[GROUP_REMOVED].count, 0);
}

TEST(a_round_that_names_a_node_twice_ends_when_that_node_dies)
{
    begin();
    add_node("n1", "CPU=2");
    submit("train", "CPU=1", .ranks = 2);
    pass(SECOND_MS);
    struct job_record record;
    read_first(RECORD_JOB, &record);
    struct site_record twice[] = {record.round->sites.items[0], record.round->sites.items[0]};
    record.round->sites = (struct site_record_list){twice, COUNT_OF(twice)};
    restart_with(RECORD_JOB, &record);
    machine_crash(machine("n1"));
    pass(MINUTE_MS);
    ck_assert_int_eq(job("train")->state, JOB_FAILED);
}
