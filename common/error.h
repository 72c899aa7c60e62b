/*
 * The one error convention. A function that can fail returns false (or NULL), fills its last
 * argument with a code and a sentence that a user can act on, and changes nothing else.
 */
#pragma once

#include <stdbool.h>

#define ERROR_CODES(E)                                                                      \
    E(ERROR_NONE, "NONE")                                                                   \
    E(ERROR_FAILED, "FAILED")           /* the system said no: a file, a process, a port */ \
    E(ERROR_INVALID, "INVALID")         /* bad input, or input past a limit */              \
    E(ERROR_NOT_FOUND, "NOT_FOUND")     /* no such group, job or node */                    \
    E(ERROR_REFUSED, "REFUSED")         /* well formed, but not possible as things stand */ \
    E(ERROR_GONE, "GONE")               /* the group was removed, or the node is dead */    \
    E(ERROR_TIMEOUT, "TIMEOUT")         /* a wait ran out */                                \
    E(ERROR_STALE, "STALE")             /* may be a repeat too old to be recognised */      \
    E(ERROR_UNAVAILABLE, "UNAVAILABLE") /* cannot be served now; repeating it is safe */    \
    E(ERROR_UNREACHABLE, "UNREACHABLE") /* no connection to the coordinator */              \
    E(ERROR_TOKEN, "TOKEN")             /* no token, or not this cluster's */               \
    E(ERROR_VERSION, "VERSION")         /* the peer speaks another protocol version */      \
    E(ERROR_NO_MEMORY, "NO_MEMORY")                                                         \
    E(ERROR_UNDECIDED, "UNDECIDED") /* no refusal: it may yet take effect, so ask again */

#define ENUM_CONSTANT(constant, name) constant,

enum error_code {
    ERROR_CODES(ENUM_CONSTANT)
};

struct error {
    enum error_code code;
    char message[1024]; /* printable: control characters and broken UTF-8 are replaced */
};

/* `error` may be NULL. The arguments may point into it, to put context before a cause. */
void error_set(struct error *error, enum error_code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For `return fail(error, code, format, ...)`: sets the error and is false. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_no_memory(error) fail((error), ERROR_NO_MEMORY, "out of memory")
