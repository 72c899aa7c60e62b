#include "protocol/transport/link.h"
#include "tests/unit/test.h"

TEST(addresses_are_read_and_written)
{
    static const char *const CASES[][2] = {
        {"head", "head:6479"},           {"head-1.example:80", "head-1.example:80"},
        {"10.0.0.1:010", "10.0.0.1:10"}, {"::1", "[::1]:6479"},
        {"[::1]", "[::1]:6479"},         {"[fd00::2]:65535", "[fd00::2]:65535"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct address address;
        ck_assert_msg(address_parse(CASES[i][0], &address, NULL), "%s", CASES[i][0]);
        struct address_text written = address_text(&address);
        ck_assert_str_eq(written.text, CASES[i][1]);
    }
}

TEST(malformed_addresses_are_refused)
{
    static const char *const CASES[] = {
        "",    ":80",    "head:", "head:0", "head:65536", "head:-1", "head:8x",    "head:1:2",
        "a b", "a/path", "u@h",   "[::1",   "[head]",     "[::1]80", "wss://head", "[]",
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct address address;
        struct error error;
        ck_assert_msg(!address_parse(CASES[i], &address, &error), "%s", CASES[i]);
        ck_assert_int_eq(error.code, ERROR_INVALID);
    }
}
