/* The path and type under which each file of page/ is served. */
#include "coordinator/http/files.h"

#include "common/embed.h"
#include "common/list.h"

#include <string.h>

EMBED(page_index, PAGE_FOLDER "/index.html");
EMBED(page_icon, PAGE_FOLDER "/icon.svg");
EMBED(page_style, PAGE_FOLDER "/style.css");
EMBED(page_main, PAGE_FOLDER "/main.js");
EMBED(page_elements, PAGE_FOLDER "/elements.js");
EMBED(page_address, PAGE_FOLDER "/address.js");
EMBED(page_overview, PAGE_FOLDER "/overview.js");
EMBED(page_lists, PAGE_FOLDER "/lists.js");
EMBED(page_nodes, PAGE_FOLDER "/nodes.js");
EMBED(page_people, PAGE_FOLDER "/people.js");
EMBED(page_charts, PAGE_FOLDER "/charts.js");
EMBED(page_job, PAGE_FOLDER "/job.js");
EMBED(page_node, PAGE_FOLDER "/node.js");

#define SCRIPT "text/javascript; charset=utf-8"

static const struct page_file FILES[] = {
    {"/", "text/html; charset=utf-8", page_index},
    {"/icon.svg", "image/svg+xml", page_icon},
    {"/style.css", "text/css; charset=utf-8", page_style},
    {"/main.js", SCRIPT, page_main},
    {"/elements.js", SCRIPT, page_elements},
    {"/address.js", SCRIPT, page_address},
    {"/overview.js", SCRIPT, page_overview},
    {"/lists.js", SCRIPT, page_lists},
    {"/nodes.js", SCRIPT, page_nodes},
    {"/people.js", SCRIPT, page_people},
    {"/charts.js", SCRIPT, page_charts},
    {"/job.js", SCRIPT, page_job},
    {"/node.js", SCRIPT, page_node},
};

const struct page_file *page_file_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (strcmp(path, FILES[i].path) == 0)
            return &FILES[i];
    return NULL;
}
