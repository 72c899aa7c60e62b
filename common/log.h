/* A daemon's log: one printable line for each event. Without a sink, lines go nowhere. */
#pragma once

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

typedef void log_sink(enum log_level level, const char *line);

void log_set_sink(log_sink *sink);

/* A sink is for one thread. Another's lines go nowhere after this. */
void log_mute_thread(void);

void log_line(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
