#include "coordinator/http/files.h"

#include "common/list.h"

#include <string.h>

/* Defines `symbol` as the file's text. */
#define EMBED(symbol, file)                          \
    __asm__(".pushsection .rodata\n" #symbol ":\n"   \
            ".incbin \"" PAGE_FOLDER "/" file "\"\n" \
            ".byte 0\n"                              \
            ".popsection");                          \
    extern __attribute__((visibility("hidden"))) const char(symbol)[]

EMBED(page_index, "index.html");
EMBED(page_icon, "icon.svg");
EMBED(page_style, "style.css");
EMBED(page_main, "main.js");
EMBED(page_elements, "elements.js");
EMBED(page_lists, "lists.js");
EMBED(page_nodes, "nodes.js");

#define SCRIPT "text/javascript; charset=utf-8"

static const struct page_file FILES[] = {
    {"/", "text/html; charset=utf-8", page_index},
    {"/icon.svg", "image/svg+xml", page_icon},
    {"/style.css", "text/css; charset=utf-8", page_style},
    {"/main.js", SCRIPT, page_main},
    {"/elements.js", SCRIPT, page_elements},
    {"/lists.js", SCRIPT, page_lists},
    {"/nodes.js", SCRIPT, page_nodes},
};

const struct page_file *page_file_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (strcmp(path, FILES[i].path) == 0)
            return &FILES[i];
    return NULL;
}
