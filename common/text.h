/* Users' text: what may be a name, how other text is made safe to show, and bounded sentences. */
#pragma once

#include "common/bounds.h"
#include "common/error.h"
#include "common/list.h"

#include <stddef.h>

/* A name is 1 to MAX_NAME_BYTES of printable UTF-8. `what` is, for instance, "group name". */
bool name_check(const char *name, const char *what, struct error *error);

/* A node's name is also a folder's, so it has no slash and does not start with a dot. */
bool node_name_check(const char *name, struct error *error);

/* Replaces with '?' each byte that is not valid UTF-8. */
void text_make_valid(char *text);

/* The same, and also control characters, line breaks and direction overrides. */
void text_make_printable(char *text);
bool text_is_printable(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool texts_hold(const struct text_list *texts, const char *wanted);

/* True for an address or name that no other machine could dial. Nothing is looked up. */
bool host_is_loopback(const char *host);

/* Text built piece by piece. A zeroed one is empty; one that grows too long ends in "...". */
struct sentence {
    size_t length;
    bool cut;
    char text[MAX_SENTENCE_BYTES];
};

void sentence_add(struct sentence *sentence, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* "s" unless the count is one. */
const char *plural(long long count);

/* A short text returned by value, for use as `amount_text(...).text` among arguments. */
struct short_text {
    char text[40];
};
