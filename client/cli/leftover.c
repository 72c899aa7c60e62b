/* The last words are formatted in advance, so that a signal handler has only to write them. */
#include "client/cli/leftover.h"

#include "common/list.h"
#include "common/memory.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char id[64];
static char undecided[256];
static char made[256];
static const char *_Atomic last_words;

void catch_interruptions(void (*handler)(int number))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            signal(numbers[i], handler);
    }
}

void leftover_expect(enum leftover_kind kind, const gangway_call *making)
{
    const char *noun = kind == LEFTOVER_JOB ? "job" : "group";
    const char *verb = kind == LEFTOVER_JOB ? "cancel" : "remove";
    snprintf(id, sizeof(id), "%s", gangway_call_id(making));
    snprintf(undecided, sizeof(undecided),
             "gangway: it is undecided whether %s %s was made; if so, 'gangway %s %s %s' ends it\n",
             noun, id, noun, verb, id);
    snprintf(made, sizeof(made), "gangway: %s %s was made, and stays: 'gangway %s %s %s' ends it\n",
             noun, id, noun, verb, id);
    last_words = *id ? undecided : NULL;
    catch_interruptions(leftover_interrupt);
}

void leftover_take_result(gangway_call *call)
{
    enum gangway_code code = gangway_call_wait(call, 0);
    if (last_words == undecided && code != GANGWAY_STALE && strcmp(gangway_call_id(call), id) == 0)
        last_words = code == GANGWAY_OK ? made : NULL;
}

void leftover_is_gone(void)
{
    last_words = NULL;
}

void leftover_tell(void)
{
    const char *words = last_words;
    if (words)
        (void)!write(STDERR_FILENO, words, strlen(words));
}

void leftover_interrupt(int number)
{
    leftover_tell();
    signal(number, SIG_DFL);
    raise(number);
}
