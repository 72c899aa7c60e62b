#include "common/log.h"

#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>

static log_sink *current_sink;
static _Thread_local bool muted;

void log_mute_thread(void)
{
    muted = true;
}

void log_set_sink(log_sink *sink)
{
    current_sink = sink;
}

void log_line(enum log_level level, const char *format, ...)
{
    if (!current_sink || muted)
        return;
    char line[MAX_SENTENCE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_make_printable(line);
    current_sink(level, line);
}
