#include "client/cli/terminal.h"

#include "client/cli/command.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum {
    INPUT_BYTES = 128 << 10,
    BACKGROUND_NAP_US = 200000,
};

static struct {
    pthread_mutex_t lock;
    bool wanted; /* raw mode */
    bool keeps_newlines;
    atomic_bool raw;
    struct termios before;
} terminal = {.lock = PTHREAD_MUTEX_INITIALIZER};

void thread_start(void *(*run)(void *), void *context)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, context);
    if (cause != 0)
        quit_with(EXIT_REFUSED, "cannot start a thread: %s", strerror(cause));
    pthread_detach(thread);
}

void terminal_size(uint16_t *rows, uint16_t *columns)
{
    struct winsize size = {0};
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) != 0)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *rows = size.ws_row;
    *columns = size.ws_col;
}

bool terminal_is_raw(void)
{
    return terminal.raw;
}

static void make_raw_if_wanted(void)
{
    pthread_mutex_lock(&terminal.lock);
    if (terminal.wanted && !terminal.raw && tcgetattr(STDIN_FILENO, &terminal.before) == 0) {
        struct termios raw = terminal.before;
        cfmakeraw(&raw);
        if (terminal.keeps_newlines)
            raw.c_oflag = terminal.before.c_oflag;
        terminal.raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
    }
    pthread_mutex_unlock(&terminal.lock);
}

void terminal_restore(void)
{
    pthread_mutex_lock(&terminal.lock);
    if (terminal.raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal.before);
    terminal.wanted = false;
    terminal.raw = false;
    pthread_mutex_unlock(&terminal.lock);
}

bool input_is_worth_sending(void)
{
    struct stat input;
    struct stat null;
    return fstat(STDIN_FILENO, &input) == 0 &&
           !(S_ISCHR(input.st_mode) && stat("/dev/null", &null) == 0 &&
             input.st_rdev == null.st_rdev);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* Zero at the end. What is typed while we are in the background is somebody else's. */
static size_t read_stream(char *data)
{
    for (;;) {
        if (is_in_background()) {
            usleep(BACKGROUND_NAP_US);
            continue;
        }
        make_raw_if_wanted();
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
        ssize_t size = read(STDIN_FILENO, data, INPUT_BYTES);
        if (size >= 0)
            return (size_t)size;
        if (errno != EINTR && errno != EAGAIN && !is_in_background())
            return 0;
    }
}

static void *forward(void *streams)
{
    /* Reading the terminal from the background then fails, instead of stopping the process. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    /* A file's position is left alone, so `while read ...; do gangway run ...; done <list` works.
     */
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    off_t position = is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : 0;
    char *data = must_allocate(INPUT_BYTES, 1);
    for (ssize_t size = 1; size > 0; position += size) {
        size =
            is_file ? pread(STDIN_FILENO, data, INPUT_BYTES, position) : (ssize_t)read_stream(data);
        if (size < 0)
            complain("cannot read all of standard input: %m");
        gangway_call *write = gangway_streams_write(streams, data, size > 0 ? (size_t)size : 0);
        if (gangway_finish(write, GANGWAY_FOREVER, NULL) != GANGWAY_OK)
            break;
    }
    free(data);
    return NULL;
}

void input_forward(gangway_streams *streams, bool raw, bool other_ranks)
{
    terminal.wanted = raw;
    terminal.keeps_newlines = other_ranks;
    if (!is_in_background())
        make_raw_if_wanted();
    thread_start(forward, streams);
}
