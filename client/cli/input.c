/* The threads that read standard input: one for a pipe or terminal, one an attempt for a file. */
#include "client/cli/input.h"

#include "client/cli/command.h"
#include "client/cli/terminal.h"
#include "common/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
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

static void *forward_stream(void *streams)
{
    /* Reading the terminal from the background then fails, instead of stopping the process. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    char *data = must_allocate(INPUT_BYTES, 1);
    uint64_t total = 0;
    for (size_t size = 1; size > 0;) {
        size = read_stream(data);
        total += size;
        pipe_widen_for_flood(STDIN_FILENO, size, total);
        gangway_call *write = gangway_streams_write(streams, data, size);
        if (gangway_finish(write, GANGWAY_FOREVER, NULL) != GANGWAY_OK)
            break;
    }
    free(data);
    return NULL;
}

struct file_sender {
    gangway_streams *streams;
    uint32_t attempt;
    off_t position;
    char data[INPUT_BYTES];
};

/* With pread the file keeps its position, so `while read ...; do gangway run; done <list` works. */
static void *forward_file(void *context)
{
    struct file_sender *sender = context;
    for (ssize_t size = 1; size > 0; sender->position += size) {
        size = pread(STDIN_FILENO, sender->data, INPUT_BYTES, sender->position);
        /* Ending the input here would let the job succeed on a part of it. */
        if (size < 0) {
            int cause = errno;
            terminal_restore();
            quit_with(EXIT_REFUSED, "cannot read standard input, so the job is cancelled: %s",
                      strerror(cause));
        }
        gangway_call *write = gangway_streams_write_attempt(sender->streams, sender->attempt,
                                                            sender->data, (size_t)size);
        if (gangway_finish(write, GANGWAY_FOREVER, NULL) != GANGWAY_OK)
            break;
    }
    free(sender);
    return NULL;
}

/* Negative unless standard input is a file that is open for reading. */
static off_t file_position(void)
{
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode) &&
                   (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
    return is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
}

void input_forward(gangway_streams *streams, uint32_t attempt)
{
    static bool begun;
    static off_t start; /* read once, since the shell may move it meanwhile */
    if (!begun)
        start = file_position();
    if (start >= 0) {
        struct file_sender *sender = NEW(struct file_sender);
        sender->streams = streams;
        sender->attempt = attempt;
        sender->position = start;
        thread_start(forward_file, sender);
    } else if (!begun) {
        if (!is_in_background())
            terminal_make_raw_if_wanted();
        thread_start(forward_stream, streams);
    }
    begun = true;
}
