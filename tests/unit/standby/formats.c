/* What heads write to etcd, and how they read its answers. */
#include "coordinator/shell/etcd/json_calls.h"
#include "coordinator/shell/standby/batches.h"
#include "protocol/credentials/seal.h"
#include "tests/unit/test.h"

#define BYTES(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

static struct arena arena;
static struct error error;

static struct digest secret_of(const char *token)
{
    struct digest secret;
    ck_assert(seal_secret_derive(token, &secret, &error));
    return secret;
}

static struct log_batch sealed_batch(void)
{
    static const struct history_terms TERMS = {{{7}}, "name", "ann", ENDING_CANCELLED, 99};
    struct record_change changes[] = {
        {1, BYTES("PASSWORD=hidden"), .drops_secret = true},
        {.key = INT64_MAX},
        {3, BYTES("charge"), .is_charge = true},
        {4, BYTES("ended"), .filed = &TERMS},
    };
    struct digest secret = secret_of("token");
    struct log_position after = {5, 1000};
    return (struct log_batch){
        after, batch_seal(&secret, after, (struct record_change_list){changes, COUNT_OF(changes)},
                          &arena)};
}

static bool opens(const char *token, struct log_batch batch, struct record_change_list *changes)
{
    struct digest secret = secret_of(token);
    return batch_open(&secret, &batch, &arena, changes, &error);
}

TEST(a_batch_comes_through_with_its_history_and_charges)
{
    struct record_change_list changes;
    ck_assert(opens("token", sealed_batch(), &changes));
    ck_assert_uint_eq(changes.count, 4);
    const struct record_change *change = changes.items;
    ck_assert(change[0].drops_secret && !change[0].is_charge && !change[0].filed);
    ck_assert_mem_eq(change[0].bytes.data, "PASSWORD=hidden", 15);
    ck_assert(change[1].key == INT64_MAX && !change[1].bytes.size);
    ck_assert(change[2].is_charge);
    const struct history_terms *terms = change[3].filed;
    ck_assert(terms->id.bytes[0] == 7 && terms->ending == ENDING_CANCELLED);
    ck_assert_int_eq(terms->ended_age_ms, 99);
    ck_assert_str_eq(terms->name, "name");
    ck_assert_str_eq(terms->user, "ann");
}

TEST(a_batch_shows_nothing_and_is_never_sealed_the_same_way_twice)
{
    struct bytes one = sealed_batch().bytes;
    struct bytes other = sealed_batch().bytes;
    ck_assert_ptr_null(memmem(one.data, one.size, "hidden", 6));
    ck_assert_ptr_null(memmem(one.data, one.size, other.data + other.size / 2, 8));
}

TEST(a_batch_opens_only_unchanged_in_its_place_and_with_its_token)
{
    struct record_change_list changes;
    struct log_batch batch = sealed_batch();
    ck_assert(!opens("another", batch, &changes));
    ck_assert(!opens("token", (struct log_batch){{5, 1001}, batch.bytes}, &changes));
    ck_assert(!opens("token", (struct log_batch){{6, 1000}, batch.bytes}, &changes));
    for (size_t i = 0; i < batch.bytes.size; i++) {
        ck_assert(
            !opens("token", (struct log_batch){batch.after, {batch.bytes.data, i}}, &changes));
        ((uint8_t *)batch.bytes.data)[i] ^= 1;
        ck_assert(!opens("token", batch, &changes));
        ((uint8_t *)batch.bytes.data)[i] ^= 1;
    }
    ck_assert(opens("token", batch, &changes));
}

TEST(only_versions_that_leave_no_trace_are_dropped)
{
    static const struct history_terms TERMS;
    struct record_change all[] = {
        {1, BYTES("old"), .drops_secret = true},
        {2, .bytes = BYTES("live")},
        {1, BYTES("charge"), .is_charge = true},
        {2, BYTES("filed"), .filed = &TERMS},
        {1, .bytes = BYTES("new")},
        {2, .bytes = BYTES("live again")},
        {3, .bytes = BYTES("gone")},
        {.key = 3},
        {4, .bytes = BYTES("alone")},
        {4, BYTES("another charge"), .is_charge = true},
    };
    struct record_change_list changes = {all, COUNT_OF(all)};
    changes_drop_outdated(&changes, &arena);
    struct sentence left = {0};
    EACH (change, changes)
        sentence_add(&left, "%d%s %s;", (int)change->key, change->drops_secret ? "!" : "",
                     (const char *)change->bytes.data ?: "deleted");
    ck_assert_str_eq(left.text,
                     "1 charge;2 filed;1! new;2 live again;3 deleted;4 alone;4 another charge;");
}

TEST(an_answer_gives_the_pairs_of_all_its_gets)
{
    struct etcd_answer answer;
    ck_assert(etcd_answer_read(
        "URL", 200,
        BYTES("{\"header\": {\"revision\": \"12\"}, \"succeeded\": true, \"responses\": ["
              "{\"response_put\": {}}, {\"response_range\": {}},"
              "{\"response_range\": {\"kvs\": [{\"key\": \"Z2FuZ3dheS9h\", \"value\": \"AAE=\"}]}},"
              "{\"response_range\": {\"kvs\": [{\"key\": \"Z2FuZ3dheS9i\"}]}}]}"),
        &arena, &answer, &error));
    ck_assert(answer.succeeded && answer.revision == 12 && answer.pairs.count == 2);
    ck_assert_str_eq(answer.pairs.items[0].key, "a");
    ck_assert_uint_eq(answer.pairs.items[0].value.size, 2);
    ck_assert_mem_eq(answer.pairs.items[0].value.data, "\0\1", 2);
    ck_assert_str_eq(answer.pairs.items[1].key, "b");
}

/* Such an answer would otherwise read as an etcd that is empty. */
TEST(what_is_not_etcds_answer_is_a_failure)
{
    struct etcd_answer answer;
    ck_assert(!etcd_answer_read("URL", 200, BYTES("{}"), &arena, &answer, &error));
    ck_assert(!etcd_answer_read("URL", 200, BYTES("<html>"), &arena, &answer, &error));
    assert_contains(error.message, "URL does not answer as the gateway");
    ck_assert(!etcd_answer_read("URL", 503, BYTES("{\"message\": \"etcdserver: no leader\"}"),
                                &arena, &answer, &error));
    assert_contains(error.message, "URL says: etcdserver: no leader");
}
