#include "protocol/credentials/credentials.h"

#include "tests/unit/test.h"

TEST(a_token_always_gives_the_same_bytes_and_another_gives_others)
{
    struct credentials *first = credentials_derive("one token", NULL);
    struct credentials *again = credentials_derive("one token", NULL);
    struct credentials *other = credentials_derive("one tokeo", NULL);
    ck_assert(credentials_certify(first, NULL) && credentials_certify(again, NULL) &&
              credentials_certify(other, NULL));
    ck_assert_str_eq(first->key, again->key);
    ck_assert_str_eq(first->certificate, again->certificate);
    ck_assert_str_ne(first->key, other->key);
    credentials_free(first);
    credentials_free(again);
    credentials_free(other);
}

TEST(an_empty_token_is_refused)
{
    struct error error;
    ck_assert_ptr_null(credentials_derive("", &error));
    ck_assert_int_eq(error.code, ERROR_TOKEN);
}
