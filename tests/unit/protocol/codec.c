/* Messages to bytes and back, and what becomes of bytes that are no message. */
#define SCHEMA_TABLES
#include "common/memory.h"
#include "common/random.h"
#include "protocol/checks.h"
#include "protocol/message.h"
#include "tests/unit/protocol/values.h"
#include "tests/unit/test.h"

enum {
    SEEDS = 30,
    MOST_SCHEMAS = 256,
};

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define SENDER \
    "\xc4\x10" \
    "0123456789abcdef"

static struct arena arena;
static struct buffer buffer;
static struct error error;

struct schema_set {
    const struct schema *items[MOST_SCHEMAS];
    size_t count;
};

static void collect(struct schema_set *set, const struct schema *schema)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == schema)
            return;
    ck_assert_uint_lt(set->count, MOST_SCHEMAS);
    set->items[set->count++] = schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].schema)
            collect(set, schema->fields[i].schema);
}

static bool survives_codec(const struct schema *schema, const void *value)
{
    void *decoded = arena_allocate(&arena, 1, schema->size);
    bool read = codec_encode(schema, value, &buffer, &error) &&
                codec_decode(schema, buffer_bytes(&buffer), &arena, decoded, &error);
    memset(buffer.packed.data, 0, buffer.packed.size);
    return read && values_equal(schema, value, decoded);
}

/* The original is freed first, which the sanitizers hold against a shallow copy. */
static bool survives_cloning(const struct schema *schema, uint64_t seed)
{
    struct arena brief = {0};
    void *clone = schema_must_clone(schema, random_value(schema, seed, &brief));
    arena_clear(&brief);
    bool equal = values_equal(schema, random_value(schema, seed, &arena), clone);
    free(clone);
    return equal;
}

TEST(random_values_of_every_schema_survive_the_codec_and_cloning)
{
    struct schema_set schemas = {0};
    collect(&schemas, &message_schema);
    ck_assert_uint_gt(schemas.count, 50);
    for (size_t i = 0; i < schemas.count; i++) {
        const struct schema *schema = schemas.items[i];
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            if (!survives_codec(schema, random_value(schema, seed, &arena)) ||
                !survives_cloning(schema, seed))
                ck_abort_msg("%s, seed %lu: %s", schema->name, seed, error.message);
            arena_clear(&arena);
        }
    }
}

static struct bytes random_message(uint64_t seed)
{
    struct id sender = {{7}};
    ck_assert(message_encode(sender, random_value(&message_schema, seed, &arena), &buffer, NULL));
    return buffer_bytes(&buffer);
}

/* From a block of the exact size, so that the sanitizers see a read past its end. */
static bool decodes(struct bytes bytes, struct envelope *envelope)
{
    uint8_t *exact = memcpy(must_allocate(bytes.size, 1), bytes.data, bytes.size);
    bool read = message_decode((struct bytes){exact, bytes.size}, &arena, envelope, &error);
    free(exact);
    return read;
}

TEST(a_message_cut_short_or_with_a_tail_is_refused)
{
    struct envelope envelope;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct bytes whole = random_message(seed);
        ck_assert(decodes(whole, &envelope));
        ck_assert_int_eq(envelope.sender.bytes[0], 7);
        for (size_t size = 0; size < whole.size; size++)
            if (decodes((struct bytes){whole.data, size}, &envelope) || error.code != ERROR_INVALID)
                ck_abort_msg("seed %lu, cut to %zu bytes", seed, size);
        const char *longer = arena_copy(&arena, whole.data, whole.size);
        ck_assert(!decodes((struct bytes){(const uint8_t *)longer, whole.size + 1}, &envelope));
    }
}

TEST(a_damaged_message_is_refused_or_is_another_good_one)
{
    int refused = 0;
    for (uint64_t seed = 0; seed < 100 * SEEDS; seed++) {
        uint64_t random = seed;
        struct bytes bytes = random_message(seed);
        buffer.packed.data[random_next(&random) % bytes.size] = (char)random_next(&random);
        struct envelope envelope;
        if (decodes(bytes, &envelope))
            ck_assert(survives_codec(&message_schema, &envelope.body));
        else
            refused++;
        arena_clear(&arena);
    }
    ck_assert_int_gt(refused, 10 * SEEDS);
}

TEST(a_declared_count_reserves_nothing)
{
    const struct bytes lies[] = {BYTES("\xdd\xff\xff\xff\xff"), BYTES("\xdf\x00\x10\x00\x00"),
                                 BYTES("\xdb\xff\xff\xff\xff"),
                                 BYTES("\x93\x01\xc6\x7f\xff\xff\xff")};
    for (size_t i = 0; i < COUNT_OF(lies); i++) {
        struct envelope envelope;
        size_t before = arena.size;
        ck_assert(!decodes(lies[i], &envelope));
        assert_contains(error.message, "not one whole msgpack value");
        ck_assert_uint_eq(arena.size, before);
    }
}

TEST(small_input_cannot_stand_for_huge_structs)
{
    /* An empty call is one byte. */
    const uint32_t calls = 1 << 20;
    ck_assert_uint_gt(sizeof(struct call), 128);
    static const char head[] = "\x93\x02" SENDER "\x81\xab"
                               "client_poll"
                               "\x81\xa5"
                               "calls";
    msgpack_packer packer = codec_begin(&buffer);
    msgpack_pack_bin_body(&packer, head, sizeof(head) - 1);
    msgpack_pack_array(&packer, calls);
    for (uint32_t i = 0; i < calls; i++)
        msgpack_pack_map(&packer, 0);
    struct envelope envelope;
    ck_assert(!decodes(buffer_bytes(&buffer), &envelope));
    assert_contains(error.message, "too many parts");
}

TEST(deep_nesting_is_refused)
{
    uint8_t nested[10000];
    memset(nested, 0x91, sizeof(nested));
    nested[sizeof(nested) - 1] = 0;
    struct envelope envelope;
    ck_assert(!decodes((struct bytes){nested, sizeof(nested)}, &envelope));
    ck_assert_int_eq(error.code, ERROR_INVALID);
}

TEST(a_message_past_the_limit_is_neither_sent_nor_read)
{
    struct bytes data = {ARENA_NEW(&arena, uint8_t, MAX_MESSAGE_BYTES), MAX_MESSAGE_BYTES};
    struct query query = {.question = {.kind = QUESTION_WRITE_INPUT, .write_input.data = data}};
    struct message message = {.kind = MESSAGE_ORDERS, .orders.queries = {&query, 1}};
    ck_assert(!message_encode((struct id){0}, &message, &buffer, &error));
    assert_contains(error.message, "limit of 16 MiB");
    struct envelope envelope;
    error = (struct error){0};
    ck_assert(!decodes(buffer_bytes(&buffer), &envelope));
    assert_contains(error.message, "limit of 16 MiB");
}

TEST(unknown_fields_are_skipped_and_absent_ones_are_zero)
{
    struct rank_view rank;
    ck_assert(codec_decode(&rank_view_schema, BYTES("\x82\xa3new\x92\x01\x80\xa4rank\x05"), &arena,
                           &rank, NULL));
    ck_assert_uint_eq(rank.rank, 5);
    ck_assert_str_eq(rank.node, "");
    ck_assert(!rank.exit_code.set);
}

TEST(a_field_of_the_wrong_type_or_size_is_named)
{
    const struct {
        struct bytes bytes;
        const char *cause;
    } cases[] = {
        {BYTES("\x81\xa4rank\xff"), "'rank'"},
        {BYTES("\x81\xa4rank\xce\x00\x01\x00\x01"), "'rank'"},
        {BYTES("\x81\xa4node\x01"), "'node'"},
        {BYTES("\x81\xa4node\xa3x\0y"), "'node'"},
        {BYTES("\x81\xa5state\xa4LATE"), "'state'"},
        {BYTES("\x82\xa4rank\x01\xa4rank\x02"), "repeated"},
        {BYTES("\x90"), "'rank_view'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rank_view rank;
        ck_assert(!codec_decode(&rank_view_schema, cases[i].bytes, &arena, &rank, &error));
        assert_contains(error.message, cases[i].cause);
    }
    struct label label = {arena_format(&arena, "%*s", MAX_NAME_BYTES + 1, ""), "value"};
    ck_assert(!survives_codec(&label_schema, &label));
    assert_contains(error.message, "'key'");
}

TEST(an_unknown_kind_of_message_is_refused)
{
    struct envelope envelope;
    ck_assert(decodes(BYTES("\x93\x02" SENDER "\x81\xa4join\x80"), &envelope));
    ck_assert_int_eq(envelope.body.kind, MESSAGE_JOIN);
    ck_assert(!decodes(BYTES("\x93\x02" SENDER "\x81\xa4part\x80"), &envelope));
    assert_contains(error.message, "unknown");
}

/* Decodes a poll of three calls: a plain one, `call`, and another plain one. */
static struct call_list poll_around(struct bytes call)
{
    struct bytes plain = BYTES("\x81\xa9operation\x81\xa6status\x80");
    codec_begin(&buffer);
    buffer_append(&buffer, BYTES("\x81\xa5"
                                 "calls\x93"));
    buffer_append(&buffer, plain);
    buffer_append(&buffer, call);
    buffer_append(&buffer, plain);
    struct client_poll poll;
    ck_assert(codec_decode(&client_poll_schema, buffer_bytes(&buffer), &arena, &poll, &error));
    return poll.calls;
}

#define CALL_7(operation) BYTES("\x82\xa9operation\x81" operation "\xa6number\x07")
#define CREATE(spec) CALL_7("\xacgroup_create\x81\xa4spec\x81" spec)

TEST(a_call_with_an_unknown_part_is_refused_and_its_neighbours_are_not)
{
    const struct {
        struct bytes call;
        const char *cause;
    } cases[] = {
        {CALL_7("\xa8job_hold\x80"), "'job_hold' in 'operation'"},
        {BYTES("\x83\xa4user\x01\xa4team\x01\xa6number\x07"), "'user' in 'call'"},
        {BYTES("\x82\x01\x01\xa6number\x07"), "'' in 'call'"},
        {CREATE("\xa4team\xa1x"), "'team' in 'group_spec'"},
        {CREATE("\xa8strategy\xa4RING"), "'RING' in 'strategy'"},
        {CREATE("\xa7\x62undles\x92\x80\x81\xa4numa\xc3"), "'numa' in 'bundle_run'"},
        {CALL_7("\xa8node_ask\x81\xa8question\x81\xa3top\x80"), "'top' in 'question'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct call_list calls = poll_around(cases[i].call);
        ck_assert(call_check(&calls.items[0], &error) && call_check(&calls.items[2], &error));
        ck_assert_int_eq(calls.items[1].number, 7);
        ck_assert(!call_check(&calls.items[1], &error));
        ck_assert_int_eq(error.code, ERROR_VERSION);
        assert_contains(error.message, cases[i].cause);
    }
}

#define EIGHT(p)                                                                              \
    (INT, p##0, ), (INT, p##1, ), (INT, p##2, ), (INT, p##3, ), (INT, p##4, ), (INT, p##5, ), \
        (INT, p##6, ), (INT, p##7, )
SCHEMA_STRUCT(widest, EIGHT(a), EIGHT(b), EIGHT(c), EIGHT(d), EIGHT(e), EIGHT(f), EIGHT(g),
              EIGHT(h));

TEST(a_struct_may_have_64_fields)
{
    ck_assert_uint_eq(widest_schema.field_count, MAX_SCHEMA_ENTRIES);
    ck_assert_str_eq(widest_schema.fields[63].name, "h7");
    ck_assert(survives_codec(&widest_schema, &(struct widest){.a0 = 1, .e0 = 2, .h7 = 3}));
}

TEST(another_version_is_told_which_side_to_upgrade)
{
    struct envelope envelope;
    ck_assert(!decodes(BYTES("\x93\x63" SENDER "\xa4what"), &envelope));
    ck_assert_int_eq(error.code, ERROR_VERSION);
    ck_assert_int_eq(envelope.version, 99);
    ck_assert_int_eq(envelope.sender.bytes[0], '0');
    assert_contains(error.message, "speaks protocol 99");
    assert_contains(error.message, "upgrade Gangway on this machine");
    ck_assert(!decodes(BYTES("\x93\x00" SENDER "\x80"), &envelope));
    assert_contains(error.message, "upgrade Gangway on the head");
}
