/* The small text files of /proc and of cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads the start of FOLDER/NAME, ends it with a zero, and returns its length or -1. */
ssize_t kernel_file_read(const char *folder, const char *name, char *text, size_t size);

/* The number that the file begins with, or zero. */
int64_t kernel_file_number(const char *folder, const char *name);

/* The number after `label` at the start of a line, or zero. In bytes, if "kB" follows it. */
int64_t kernel_text_figure(const char *text, const char *label);

/* False, with errno, if the kernel refuses. */
bool kernel_file_write(const char *folder, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
