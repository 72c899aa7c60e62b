/* Names, sentences, errors, ids and times as people read them. */
#include "common/clock.h"
#include "common/id.h"
#include "common/list.h"
#include "tests/unit/test.h"

TEST(a_name_is_printable_utf8)
{
    ck_assert(name_check("träning 訓練 🚀", "name", NULL));
    static const char *const refused[] = {
        NULL,
        "",
        "a\nb",
        "\x1b[2J",
        "\xc2\x9b",         /* a control character of two bytes */
        "\xe2\x80\xa8",     /* a line separator */
        "\xef\xbb\xbf",     /* a byte order mark */
        "\xc0\xaf",         /* an overlong slash */
        "\xed\xa0\x80",     /* a surrogate */
        "\xf4\x90\x80\x80", /* past the last character */
        "a\xe2\x82",        /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct error error;
        ck_assert(!name_check(refused[i], "group name", &error));
        assert_contains(error.message, "group name");
        ck_assert(name_check(error.message, "message", NULL));
    }
}

TEST(a_name_has_a_limit_in_bytes)
{
    char name[MAX_NAME_BYTES + 2] = {0};
    memset(name, 'x', MAX_NAME_BYTES + 1);
    struct error error;
    ck_assert(name_check(name + 1, "name", NULL));
    ck_assert(!name_check(name, "name", &error));
    assert_contains(error.message, "limit of 128 bytes");
}

TEST(a_node_name_cannot_leave_its_folder)
{
    ck_assert(node_name_check("gpu-1.example", NULL));
    ck_assert(!node_name_check("..", NULL));
    ck_assert(!node_name_check("a/b", NULL));
}

TEST(mending_text_keeps_what_is_good)
{
    char text[] = "é\t\xff!";
    text_make_valid(text);
    ck_assert_str_eq(text, "é\t?!");
    text_make_printable(text);
    ck_assert_str_eq(text, "é?"
                           "?!");
}

TEST(a_sentence_that_grows_too_long_is_cut_and_stays_valid)
{
    for (int shift = 0; shift < 3; shift++) {
        struct sentence sentence = {0};
        sentence_add(&sentence, "%*s", shift, "");
        for (int i = 0; i < MAX_SENTENCE_BYTES; i++)
            sentence_add(&sentence, "訓");
        ck_assert_uint_eq(sentence.length, strlen(sentence.text));
        ck_assert_str_eq(sentence.text + sentence.length - 3, "...");
        struct sentence mended = sentence;
        text_make_valid(mended.text);
        ck_assert(strcmp(mended.text, sentence.text) == 0);
    }
}

TEST(an_error_can_put_context_before_its_own_cause)
{
    struct error error;
    error_set(&error, ERROR_FAILED, "disk\nfull");
    error_set(&error, ERROR_REFUSED, "cannot store: %s", error.message);
    ck_assert_int_eq(error.code, ERROR_REFUSED);
    ck_assert_str_eq(error.message, "cannot store: disk?full");
}

TEST(an_id_survives_being_written_and_read)
{
    struct id id = id_random();
    struct id read;
    ck_assert(id_is_set(id) && !id_equal(id, id_random()));
    ck_assert(id_parse(id_text(id).text, &read) && id_equal(id, read));

    ck_assert(id_parse("00FF102030405060708090a0b0c0d0e0", &id));
    ck_assert_str_eq(id_short_text(id).text, "00ff10203040");
    ck_assert(id_has_prefix(id, "00Ff1"));
    ck_assert(!id_has_prefix(id, "") && !id_has_prefix(id, "01"));
    ck_assert(!id_has_prefix(id, "00ff102030405060708090a0b0c0d0e00"));
}

TEST(only_a_whole_id_is_parsed)
{
    struct id id;
    ck_assert(!id_parse("", &id));
    ck_assert(!id_parse("00ff102030405060708090a0b0c0d0e", &id));
    ck_assert(!id_parse("00ff102030405060708090a0b0c0d0e00", &id));
    ck_assert(!id_parse("00ff102030405060708090a0b0c0d0eg", &id));
}

TEST(times_and_durations)
{
    ck_assert_str_eq(time_text(INT64_C(1769860800007)).text, "2026-01-31T12:00:00.007Z");
    ck_assert_str_eq(time_text(INT64_C(1769860800990)).text, "2026-01-31T12:00:00.990Z");
    ck_assert_str_eq(time_text(INT64_C(1769860800000)).text, "2026-01-31T12:00:00.000Z");
    ck_assert_str_eq(time_text(INT64_C(1769860801020)).text, "2026-01-31T12:00:01.020Z");
    ck_assert_str_eq(duration_text(500).text, "500ms");
    ck_assert_str_eq(duration_text(2500).text, "2.5s");
    ck_assert_str_eq(duration_text(300000).text, "5m");
    ck_assert_str_eq(duration_text(9000000).text, "2h30m");
    ck_assert_str_eq(duration_text(273600000).text, "3d4h");
}
