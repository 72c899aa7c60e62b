/* Saves a head's flags, and adds the saved ones to those of a later `start --head`. */
#include "client/cli/start_memory.h"

#include "client/cli/etcd_flags.h"
#include "client/cli/start_settings.h"
#include "common/daemon/folder.h"
#include "common/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SETTINGS_FILE "settings"

/* These say what to do once, and the coordinator remembers the port that it really took. */
static const char *ONCE[] = {"fresh",   "agent",      "forget-settings", "port",
                             "no-etcd", "etcd-begin", "etcd-replace"};

static const struct flag *find_flag(const struct flag *set, const char *name)
{
    for (; set->name; set++)
        if (strcmp(set->name, name) == 0)
            return set;
    return NULL;
}

/* NULL unless a flag of this name is one to remember. */
static const struct flag *lasting_flag(const char *name)
{
    if (texts_hold(&(struct text_list){ONCE, COUNT_OF(ONCE)}, name))
        return NULL;
    return find_flag(head_flags, name) ?: find_flag(etcd_flags, name) ?: find_flag(node_flags, name);
}

static bool asks_for_a_node(const struct invocation *invocation)
{
    EACH (given, invocation->flags)
        if (find_flag(node_flags, given->flag->name))
            return true;
    return flag_given(invocation, "agent");
}

static bool is_overruled(const struct invocation *invocation, const char *name)
{
    if (strcmp(name, "no-agent") == 0 && asks_for_a_node(invocation))
        return true;
    return flag_given(invocation, name) ||
           (find_flag(etcd_flags, name) && flag_given(invocation, "no-etcd")) ||
           (find_flag(node_flags, name) && flag_given(invocation, "no-agent"));
}

static const char *path_of(const char *folder, struct arena *arena)
{
    return arena_format(arena, "%s/" SETTINGS_FILE, folder);
}

/* A head that cannot tell where it listened must not fall back on listening everywhere. */
static struct invocation read_flags(const char *folder, struct arena *arena)
{
    struct invocation kept = {0};
    const char *path = path_of(folder, arena);
    FILE *file = fopen(path, "re");
    if (!file && (errno == ENOENT || errno == ENOTDIR))
        return kept;
    char *word = NULL;
    size_t size = 0;
    bool sound = file != NULL;
    for (ssize_t length; sound && (length = getdelim(&word, &size, '\0', file)) > 0;) {
        size_t name_length = strcspn(word, "=");
        const struct flag *flag = lasting_flag(arena_copy(arena, word, name_length));
        sound = flag && word[name_length] == '=' && word[length - 1] == '\0';
        if (sound)
            VECTOR_PUSH(kept.flags, (struct given_flag){.flag = flag,
                                                        .value = arena_format(
                                                            arena, "%s", word + name_length + 1)});
    }
    if (!sound || ferror(file))
        quit_with(EXIT_REFUSED,
                  "cannot read the head's settings in %s (%s): give them all again, with "
                  "--forget-settings",
                  path, file ? "the file is damaged" : strerror(errno));
    free(word);
    fclose(file);
    return kept;
}

void recall_head_flags(struct invocation *invocation, const char *folder)
{
    if (flag_given(invocation, "forget-settings"))
        return;
    struct invocation kept = read_flags(folder, &invocation->arena);
    uint32_t count = 0;
    EACH (given, kept.flags)
        if (!is_overruled(invocation, given->flag->name))
            kept.flags.items[count++] = *given;
    kept.flags.count = count;

    struct sentence shown = {0};
    EACH (given, kept.flags) {
        VECTOR_PUSH(invocation->flags, *given);
        /* What follows a variable's name, or a command's, may be a secret. */
        const char *name = given->flag->name;
        const char *cut = strcmp(name, "env") == 0 ? "="
                          : strcmp(name, "power-off") == 0 || strcmp(name, "health-check") == 0
                              ? " ="
                              : "";
        int length = (int)strcspn(given->value, cut);
        sentence_add(&shown, " --%s%s%.*s%s", name, given->flag->value ? " " : "", length + 1,
                     given->value, given->value[length] ? "..." : "");
    }
    if (count)
        complain("as last time (--forget-settings drops these):%s", shown.text);
    VECTOR_FREE(kept.flags);
}

/* Flags are in a fixed order, so that the same settings give the same bytes. */
static void write_flags(FILE *file, const struct invocation *invocation, const struct flag *set)
{
    for (; set->name; set++)
        EACH (given, invocation->flags)
            if (given->flag == set && lasting_flag(set->name))
                fprintf(file, "%s=%s%c", set->name, given->value, '\0');
}

static bool file_holds(const char *path, const char *bytes, size_t size, struct arena *arena)
{
    char *present = ARENA_NEW(arena, char, size + 1);
    FILE *file = fopen(path, "re");
    bool same = file
                    ? fread(present, 1, size + 1, file) == size && memcmp(present, bytes, size) == 0
                    : size == 0;
    if (file)
        fclose(file);
    return same;
}

bool remember_head_flags(struct invocation *invocation, const char *folder, struct error *error)
{
    char *bytes;
    size_t size;
    FILE *words = open_memstream(&bytes, &size);
    if (!words)
        out_of_memory();
    write_flags(words, invocation, head_flags);
    write_flags(words, invocation, etcd_flags);
    write_flags(words, invocation, node_flags);
    if (fclose(words) != 0)
        out_of_memory();
    /* With nothing to write, a head can be started again on a full disk. */
    const char *path = path_of(folder, &invocation->arena);
    bool kept =
        file_holds(path, bytes, size, &invocation->arena) ||
        daemon_replace_file(folder, SETTINGS_FILE, (struct bytes){(uint8_t *)bytes, size}, error);
    free(bytes);
    return kept;
}

bool remember_etcd_flags(struct invocation *invocation, const char *folder, struct error *error)
{
    struct invocation kept = read_flags(folder, &invocation->arena);
    struct invocation merged = {0};
    EACH (given, kept.flags)
        if (!find_flag(etcd_flags, given->flag->name))
            VECTOR_PUSH(merged.flags, *given);
    EACH (given, invocation->flags)
        VECTOR_PUSH(merged.flags, *given);
    bool remembered = remember_head_flags(&merged, folder, error);
    VECTOR_FREE(kept.flags);
    VECTOR_FREE(merged.flags);
    arena_clear(&merged.arena);
    return remembered;
}
