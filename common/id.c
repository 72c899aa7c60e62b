#include "common/id.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/random.h>

static const char DIGITS[] = "0123456789abcdef";

struct id id_random(void)
{
    struct id id;
    while (getrandom(id.bytes, ID_BYTES, 0) != ID_BYTES)
        assert(errno == EINTR);
    return id;
}

static struct short_text first_digits(struct id id, size_t digits)
{
    struct short_text out = {0};
    for (size_t i = 0; i < digits / 2; i++) {
        out.text[2 * i] = DIGITS[id.bytes[i] >> 4];
        out.text[2 * i + 1] = DIGITS[id.bytes[i] & 15];
    }
    return out;
}

struct short_text id_text(struct id id)
{
    return first_digits(id, ID_DIGITS);
}

struct short_text id_short_text(struct id id)
{
    return first_digits(id, ID_SHORT_DIGITS);
}

bool id_parse(const char *text, struct id *id)
{
    if (strspn(text, "0123456789abcdefABCDEF") != ID_DIGITS || text[ID_DIGITS])
        return false;
    *id = (struct id){0};
    for (size_t i = 0; i < ID_DIGITS; i++) {
        int digit = text[i] <= '9' ? text[i] - '0' : (text[i] & 15) + 9;
        id->bytes[i / 2] = (uint8_t)(id->bytes[i / 2] << 4 | digit);
    }
    return true;
}

bool id_has_prefix(struct id id, const char *prefix)
{
    return *prefix && strncasecmp(id_text(id).text, prefix, strlen(prefix)) == 0;
}
