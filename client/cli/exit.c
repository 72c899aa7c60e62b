/* How a command complains and ends, from whichever of its threads. */
#include "client/cli/exit.h"

#include "client/cli/leftover.h"
#include "client/lib/call.h"
#include "common/text.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static gangway_client *connected;

int status_for(enum gangway_code code)
{
    switch (code) {
    case GANGWAY_OK:
        return EXIT_DONE;
    case GANGWAY_INVALID:
        return EXIT_INVALID;
    case GANGWAY_UNREACHABLE:
    case GANGWAY_TOKEN:
        return EXIT_UNREACHABLE;
    case GANGWAY_TIMEOUT:
        return EXIT_TIMED_OUT;
    default:
        return EXIT_REFUSED;
    }
}

void disconnect_on_leaving(gangway_client *client)
{
    connected = client;
}

__attribute__((format(printf, 1, 0))) static void complain_about(const char *format,
                                                                 va_list arguments)
{
    char text[2 * MAX_SENTENCE_BYTES];
    vsnprintf(text, sizeof(text), format, arguments);
    text_make_printable(text);
    fflush(stdout);
    fprintf(stderr, "gangway: %s\n", text);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain_about(format, arguments);
    va_end(arguments);
}

void thread_start(void *(*run)(void *), void *context)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, context);
    if (cause != 0)
        quit_with(EXIT_REFUSED, "cannot start a thread: %s", strerror(cause));
    pthread_detach(thread);
}

/* The first thread to leave decides the status. Any other waits here for the end. */
static void claim_exit(void)
{
    static pthread_mutex_t leaving = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_lock(&leaving);
}

void leave(int status)
{
    claim_exit();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE) {
        complain("cannot write to standard output: %m");
        status = EXIT_REFUSED;
    }
    if (status != EXIT_DONE)
        leftover_tell();
    if (connected)
        gangway_disconnect(connected);
    /* Other threads may still be at work, so nothing is torn down under them. */
    _exit(status);
}

void quit_with(int status, const char *format, ...)
{
    claim_exit();
    va_list arguments;
    va_start(arguments, format);
    complain_about(format, arguments);
    va_end(arguments);
    leave((int)status);
}

void quit(const struct error *error)
{
    quit_with(status_for(public_code(error->code)), "%s", error->message);
}
