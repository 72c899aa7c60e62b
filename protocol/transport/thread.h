#pragma once

#include <stdbool.h>

/* Starts a thread that is detached, and deaf to the program's signals. */
bool thread_start_detached(void *(*work)(void *context), void *context);
