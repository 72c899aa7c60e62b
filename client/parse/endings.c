/* Signals and exit codes. */
#include "client/parse/values.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

bool parse_signal(const char *text, int *signal, struct error *error)
{
    int64_t number = 0;
    if (isdigit((unsigned char)*text) &&
        !parse_integer(text, "a signal's number", 1, MAX_SIGNAL, &number, error))
        return false;
    const char *name = text + (strncasecmp(text, "SIG", 3) == 0 ? 3 : 0);
    for (int known = 1; !number && known <= MAX_SIGNAL; known++)
        if (sigabbrev_np(known) && strcasecmp(name, sigabbrev_np(known)) == 0)
            number = known;
    *signal = (int)number;
    return number || fail(error, ERROR_INVALID,
                          "'%.64s' is not a signal: give a name such as USR1, or a number", text);
}

bool parse_timed_signal(const char *text, const char *what, struct arena *arena, int *signal,
                        int64_t *before_ms, struct error *error)
{
    const char *at = strchr(text, '@');
    if (!at)
        return fail(error, ERROR_INVALID,
                    "%s must be a signal and the time before the limit, as in USR1@5m, not '%.60s'",
                    what, text);
    return parse_signal(arena_copy(arena, text, (size_t)(at - text)), signal, error) &&
           parse_duration(at + 1, what, before_ms, error);
}

bool parse_exit_codes(const char *text, const char *what, struct arena *arena,
                      struct index_list *codes, struct error *error)
{
    bool valid = parse_indices(text, what, arena, codes, error);
    for (uint32_t i = 0; valid && i < codes->count; i++)
        valid = codes->items[i] > 0 && codes->items[i] <= MAX_EXIT_CODE;
    return valid ||
           fail(error, ERROR_INVALID,
                "%s must be exit codes from 1 to %d and rising ranges, as in 2,64-78, not '%.60s'",
                what, MAX_EXIT_CODE, text);
}
