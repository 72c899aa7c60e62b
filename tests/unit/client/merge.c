#include "client/cli/merge.h"
#include "common/random.h"
#include "tests/unit/test.h"

#include <stdio.h>

enum {
    PATIENCE_MS = 1000,
};

static struct merger merger;
static FILE *file;
static char *written;
static size_t written_size;

static void write_to_file(void *context, const char *data, size_t size)
{
    (void)context;
    fwrite(data, 1, size, file);
    fflush(file);
}

static void begin(struct merger settings)
{
    file = open_memstream(&written, &written_size);
    fflush(file);
    merger = settings;
    merger.write = write_to_file;
    merger.patience_ms = PATIENCE_MS;
}

static void add(uint32_t rank, const char *text, int64_t now_ms)
{
    merger_add(&merger, rank, 0, text, strlen(text), now_ms);
}

TEST(a_prompt_shows_at_once_and_other_lines_wait_for_its_end)
{
    begin((struct merger){0});
    add(0, "name? ", 0);
    add(1, "one\ntw", 1);
    ck_assert_str_eq(written, "name? ");
    add(0, "ada\nnext", 2);
    ck_assert_str_eq(written, "name? ada\none\ntw");
    add(1, "o\n", 3);
    ck_assert_str_eq(written, "name? ada\none\ntwo\nnext");
}

TEST(a_line_that_stays_unfinished_is_broken_and_gains_no_blank_line)
{
    begin((struct merger){0});
    add(0, "working", 0);
    add(1, "one\n", 5000);
    merger_advance(&merger, 5000 + PATIENCE_MS - 1);
    ck_assert_str_eq(written, "working");
    merger_advance(&merger, 5000 + PATIENCE_MS);
    add(0, "\ndone\n", 7000);
    ck_assert_str_eq(written, "working\none\ndone\n");
}

TEST(a_progress_bar_is_unchanged_and_holds_nobody_up_for_long)
{
    begin((struct merger){0});
    add(0, "10%\r", 0);
    add(0, "20%\r30%", 0);
    ck_assert_str_eq(written, "10%\r20%\r30%");
    add(1, "one\n", 0);
    merger_advance(&merger, PATIENCE_MS / 2);
    ck_assert_str_eq(written, "10%\r20%\r30%\none\n");
}

TEST(the_tail_of_a_full_stdio_buffer_waits_for_its_own_end)
{
    char block[4097] = {0};
    memset(block, '\n', 4094);
    memcpy(block + 4094, "ab", 3);
    begin((struct merger){0});
    add(0, block, 0);
    add(1, "one\n", 0);
    merger_advance(&merger, 100 * PATIENCE_MS);
    add(0, "c\n", 100 * PATIENCE_MS);
    ck_assert_str_eq(written + 4094, "one\nabc\n");
}

TEST(tags_begin_each_line_and_each_redrawing)
{
    begin((struct merger){.tagged = true});
    add(3, "a\r\n\nb", 0);
    add(3, "c\n\r1%\r2%", 0);
    add(12, "last", 0);
    merger_flush(&merger);
    ck_assert_str_eq(written, "[3] a\r\n[3] \n[3] bc\n\r[3] 1%\r[3] 2%\n[12] last");
}

TEST(a_lone_ranks_bytes_pass_unchanged)
{
    begin((struct merger){.alone = true});
    merger_add(&merger, 0, 0, "a\0b", 3, 0);
    merger_add(&merger, 0, 1, "\r\xff", 2, 0);
    merger_flush(&merger);
    ck_assert_uint_eq(written_size, 5);
    ck_assert_mem_eq(written, "a\0b\r\xff", 5);
}

/* Rank r writes lines of the letter 'a' + r, cut anywhere. */
TEST_REPEATED(lines_cut_anywhere_come_out_whole_and_all_of_them, 20)
{
    enum {
        RANKS = 4,
    };
    uint64_t random = (uint64_t)_i;
    int64_t length = random_between(&random, 2, 30000);
    int64_t sent[RANKS] = {0};
    char piece[8192];
    begin((struct merger){0});
    for (int step = 0; step < 200; step++) {
        uint32_t rank = (uint32_t)random_between(&random, 0, RANKS - 1);
        size_t size = step % 3 ? 4096 : (size_t)random_between(&random, 1, sizeof(piece));
        for (size_t i = 0; i < size; i++)
            piece[i] = (char)(++sent[rank] % length ? 'a' + rank : '\n');
        merger_add(&merger, rank, 0, piece, size, step);
    }
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        while (sent[rank] % length) {
            piece[0] = (char)(++sent[rank] % length ? 'a' + rank : '\n');
            merger_add(&merger, rank, 0, piece, 1, 200);
        }
    }
    merger_flush(&merger);

    size_t mixed = 0;
    for (const char *line = written; line + length <= written + written_size; line += length) {
        mixed += strspn(line, (char[]){*line, 0}) != (size_t)length - 1;
        sent[(*line - 'a') & (RANKS - 1)] -= length;
    }
    ck_assert_uint_eq(mixed, 0);
    ck_assert_mem_eq(sent, (int64_t[RANKS]){0}, sizeof(sent));
}
