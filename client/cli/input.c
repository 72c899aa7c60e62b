#include "client/cli/input.h"

#include "client/cli/command.h"
#include "client/cli/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INPUT_BYTES = 128 << 10,
    BACKGROUND_NAP_US = 200000,
};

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
        terminal_make_raw_if_wanted();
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

    /* A file keeps its position, so `while read ...; do gangway run ...; done <list` works. */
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

void input_forward(gangway_streams *streams)
{
    if (!is_in_background())
        terminal_make_raw_if_wanted();
    thread_start(forward, streams);
}
