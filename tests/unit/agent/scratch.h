/* A folder for one test's files, deleted when the test ends. */
#pragma once

const char *scratch_folder(void);

/* Writes a file in it, making the folders on the way. */
void scratch_write(const char *path, const char *text);
