/* Items that wait for a message. */
#include "protocol/outbox.h"
#include "protocol/queries.h"
#include "tests/unit/test.h"

static struct arena arena;

static void push(struct outbox *outbox, uint32_t rank, size_t size)
{
    uint8_t *data = memset(ARENA_NEW(&arena, uint8_t, size), (int)rank, size);
    outbox_push(outbox, &output_chunk_schema,
                &(struct output_chunk){.rank = rank, .data = {data, size}});
    memset(data, 0, size);
}

static struct output_chunk_list peek(const struct outbox *outbox, uint32_t most)
{
    struct output_chunk_list batch;
    batch.items = outbox_peek(outbox, &output_chunk_schema, most, &arena, &batch.count);
    return batch;
}

TEST(items_are_copied_and_stay_in_order_until_dropped)
{
    struct outbox outbox = {0};
    ck_assert_uint_eq(peek(&outbox, 9).count, 0);
    for (uint32_t rank = 1; rank <= 5; rank++)
        push(&outbox, rank, 10);
    ck_assert_uint_eq(peek(&outbox, 2).count, 2);
    outbox_drop(&outbox, 2);
    struct output_chunk_list batch = peek(&outbox, 9);
    ck_assert_uint_eq(batch.count, 3);
    for (uint32_t i = 0; i < batch.count; i++) {
        ck_assert_uint_eq(batch.items[i].rank, i + 3);
        ck_assert_uint_eq(batch.items[i].data.data[9], i + 3);
    }
    outbox_drop(&outbox, 9);
    ck_assert_uint_eq(outbox.items.count, 0);
    ck_assert_uint_eq(outbox.size, 0);
}

TEST(a_batch_is_bounded_in_size_but_never_empty)
{
    struct outbox outbox = {0};
    push(&outbox, 1, 2 * BATCH_BYTES);
    for (uint32_t rank = 2; rank <= 4; rank++)
        push(&outbox, rank, BATCH_BYTES * 2 / 5);
    ck_assert_uint_eq(peek(&outbox, 9).count, 1);
    outbox_drop(&outbox, 1);
    ck_assert_uint_eq(peek(&outbox, 9).count, 2);
    outbox_clear(&outbox);
    ck_assert_uint_eq(outbox.size, 0);
}
