/* The files of page/, built into the program. */
#pragma once

struct page_file {
    const char *path;
    const char *type;
    const char *text;
};

/* NULL if no file is served at that path. */
const struct page_file *page_file_find(const char *path);
