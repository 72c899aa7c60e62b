/* Puts the terminal into raw mode and back, and reads its size. */
#include "client/cli/terminal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct {
    pthread_mutex_t lock;
    bool wanted; /* raw mode */
    bool keeps_newlines;
    atomic_bool raw;
    struct termios before;
} terminal = {.lock = PTHREAD_MUTEX_INITIALIZER};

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

void terminal_make_raw_if_wanted(void)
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

void terminal_want_raw(bool keeps_newlines)
{
    pthread_mutex_lock(&terminal.lock);
    terminal.wanted = true;
    terminal.keeps_newlines = keeps_newlines;
    pthread_mutex_unlock(&terminal.lock);
}
