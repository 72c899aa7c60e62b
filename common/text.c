#include "common/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/*
 * The length of the UTF-8 character at `text`, or 0 if there is none. libc's decoders follow the
 * locale, which a library may not set.
 */
static size_t read_character(const char *text, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

static bool is_printable(uint32_t point)
{
    bool control = point < 0x20 || (point >= 0x7f && point <= 0x9f);
    bool breaks_or_turns =
        (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return !control && !breaks_or_turns && point != 0xfeff;
}

/* The offset of the first byte that must be replaced, or of the final NUL. */
static size_t good_span(const char *text, bool printable)
{
    size_t offset = 0;
    while (text[offset] >= ' ' && text[offset] <= '~') /* most texts need no decoding */
        offset++;
    while (text[offset]) {
        uint32_t point;
        size_t length = read_character(text + offset, &point);
        if (!length || (printable && !is_printable(point)))
            break;
        offset += length;
    }
    return offset;
}

static void mend(char *text, bool printable)
{
    for (text += good_span(text, printable); *text; text += good_span(text, printable))
        *text = '?';
}

void text_make_valid(char *text)
{
    mend(text, false);
}

void text_make_printable(char *text)
{
    mend(text, true);
}

bool text_is_printable(const char *text)
{
    return !text[good_span(text, true)];
}

bool name_check(const char *name, const char *what, struct error *error)
{
    if (!name || !*name)
        return fail(error, ERROR_INVALID, "a %s cannot be empty", what);
    if (strnlen(name, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
        return fail(error, ERROR_INVALID, "the %s '%.32s...' is past the limit of %d bytes", what,
                    name, MAX_NAME_BYTES);
    if (!text_is_printable(name))
        return fail(error, ERROR_INVALID, "the %s '%s' holds a control character or is not UTF-8",
                    what, name);
    return true;
}

bool node_name_check(const char *name, struct error *error)
{
    if (!name_check(name, "node name", error))
        return false;
    if (name[0] == '.' || strchr(name, '/'))
        return fail(error, ERROR_INVALID,
                    "the node name '%s' may not start with a dot or hold a slash", name);
    return true;
}

void sentence_add(struct sentence *sentence, const char *format, ...)
{
    if (sentence->cut)
        return;
    size_t room = sizeof(sentence->text) - sentence->length;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(sentence->text + sentence->length, room, format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < room) {
        sentence->length += (size_t)length;
        return;
    }
    size_t end = sizeof(sentence->text) - sizeof("...");
    while (end > 0 && ((uint8_t)sentence->text[end] & 0xc0) == 0x80)
        end--;
    memcpy(sentence->text + end, "...", sizeof("..."));
    sentence->length = end + strlen("...");
    sentence->cut = true;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool texts_hold(const struct text_list *texts, const char *wanted)
{
    EACH (text, *texts)
        if (strcmp(*text, wanted) == 0)
            return true;
    return false;
}

bool host_is_loopback(const char *host)
{
    return text_starts_with(host, "127.") || strcmp(host, "::1") == 0 ||
           strcmp(host, "localhost") == 0;
}

const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}
