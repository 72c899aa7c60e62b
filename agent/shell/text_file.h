/* Small private files in the node folder, such as the token. */
#pragma once

#include "common/error.h"

/* Adds a newline. It writes over the last text in place, which works on a full disk. */
bool text_file_save(const char *path, const char *text, struct error *error);
