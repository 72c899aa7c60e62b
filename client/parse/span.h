/* A stretch of someone else's text, so that parsers can take it apart without copying. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

struct span {
    const char *start;
    size_t size;
};

/* For "%.*s" in a message: enough of it to be recognised. */
#define SPAN_SHOWN(span) (int)((span).size < 60 ? (span).size : 60), (span).start

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline const char *span_end(struct span span)
{
    return span.start + span.size;
}

static inline bool is_space(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static inline struct span span_trim(struct span span)
{
    for (; span.size && is_space(span.start[0]); span.size--)
        span.start++;
    while (span.size && is_space(span.start[span.size - 1]))
        span.size--;
    return span;
}

/* Steps past `prefix`, in any case, if the span starts with it. */
static inline bool span_skip(struct span *span, const char *prefix)
{
    size_t size = strlen(prefix);
    if (span->size < size || strncasecmp(span->start, prefix, size) != 0)
        return false;
    *span = (struct span){span->start + size, span->size - size};
    return true;
}

/* Without the byte-order mark that some editors put first. */
static inline struct span span_past_mark(struct span span)
{
    span_skip(&span, "\xef\xbb\xbf");
    return span;
}

static inline size_t span_count(struct span span, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < span.size; i++)
        count += span.start[i] == wanted;
    return count;
}

/* Takes what is before the first `separator`, or else everything, off `rest`, and trims it. */
static inline struct span span_cut(struct span *rest, char separator)
{
    const char *found = memchr(rest->start, separator, rest->size);
    struct span before = {rest->start, found ? (size_t)(found - rest->start) : rest->size};
    size_t taken = before.size + (found != NULL);
    *rest = (struct span){rest->start + taken, rest->size - taken};
    return span_trim(before);
}
