#include "protocol/transport/address_list.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMORY_FOLDER "heads"

bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

bool address_list_holds(const struct address_list *list, const struct address *address)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (address_equal(&list->items[i], address))
            return true;
    return false;
}

bool address_list_add(struct address_list *list, const struct address *address)
{
    if (address_list_holds(list, address))
        return true;
    if (list->count == MAX_ADDRESSES)
        return false;
    list->items[list->count++] = *address;
    return true;
}

bool address_list_parse(const char *text, struct address_list *list, struct error *error)
{
    if (strlen(text) >= MAX_PATH_BYTES / 2)
        return fail(error, ERROR_INVALID, "'%.60s...' is not an address: it is far too long", text);
    struct address_list parsed = {0};
    char copy[MAX_PATH_BYTES / 2];
    snprintf(copy, sizeof(copy), "%s", text);
    for (char *rest = copy; rest;) {
        struct address address;
        if (!address_parse(strsep(&rest, ","), &address, error))
            return false;
        if (!address_list_add(&parsed, &address))
            return fail(error, ERROR_INVALID, "a list of addresses is past the limit of %d",
                        MAX_ADDRESSES);
    }
    *list = parsed;
    return true;
}

struct address_list_text address_list_text(const struct address_list *list)
{
    struct address_list_text out;
    char *end = out.text;
    *end = '\0';
    for (uint32_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), address_text(&list->items[i]).text);
    return out;
}

static bool path_of(char path[static PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/" MEMORY_FOLDER "/%s", folder, name) < PATH_MAX;
}

void address_list_recall(const char *folder, const struct address *first,
                         struct address_list *learnt)
{
    char path[PATH_MAX];
    struct address_list_text line;
    FILE *file = path_of(path, folder, address_text(first).text) ? fopen(path, "re") : NULL;
    if (!file)
        return;
    if (fgets(line.text, sizeof(line.text), file)) {
        line.text[strcspn(line.text, "\n")] = '\0';
        address_list_parse(line.text, learnt, NULL);
    }
    fclose(file);
}

/* It is not synced, since a loop calls this. */
void address_list_remember(const char *folder, const struct address *first,
                           const struct address_list *learnt)
{
    char path[PATH_MAX];
    char draft[PATH_MAX];
    if (!path_of(path, folder, address_text(first).text) || !path_of(draft, folder, ""))
        return;
    if (learnt->count == 0) {
        unlink(path);
        return;
    }
    mkdir(draft, 0700);
    int file = path_of(draft, folder, ".draft-XXXXXX") ? mkostemp(draft, O_CLOEXEC) : -1;
    if (file < 0)
        return;
    bool written = dprintf(file, "%s\n", address_list_text(learnt).text) > 0;
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
