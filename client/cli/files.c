/* Reads group and job files, and turns a job file into flags. */
#include "client/cli/files.h"

#include <assert.h>
#include <stdio.h>

const char *file_title(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

struct span read_document_file(const char *path)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *file = is_input ? stdin : fopen(path, "re");
    /* One byte more than the limit shows that it is passed. Untouched pages cost nothing. */
    char *text = must_allocate(MAX_MESSAGE_BYTES + 2, 1);
    size_t size = file ? fread(text, 1, MAX_MESSAGE_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        quit_with(EXIT_INVALID, "cannot read %s: %m", file_title(path));
    if (!is_input)
        fclose(file);
    return (struct span){text, size};
}

struct job_file take_job_file(struct invocation *invocation, const char *path,
                              const struct flag *const *sets)
{
    VECTOR(const struct flag *) flags = {0};
    VECTOR(struct job_key) keys = {0};
    for (; *sets; sets++) {
        for (const struct flag *flag = *sets; flag->name; flag++) {
            VECTOR_PUSH(flags, flag);
            VECTOR_PUSH(keys, (struct job_key){flag->name, !flag->value, flag->repeats});
        }
    }
    struct span text = read_document_file(path);
    struct job_file file;
    struct error error;
    if (!parse_job_file(text, (struct job_key_list){keys.items, keys.count}, &invocation->arena,
                        &file, &error))
        quit_with(EXIT_INVALID, "%s: %s", file_title(path), error.message);
    free((char *)text.start);

    /* The file's come first, since of two values of a variable the later holds. */
    struct invocation typed = *invocation;
    memset(&invocation->flags, 0, sizeof(invocation->flags));
    EACH (setting, file.settings) {
        assert(setting->key < flags.count);
        const struct flag *flag = flags.items[setting->key];
        if (flag->repeats || !flag_given(&typed, flag->name))
            VECTOR_PUSH(invocation->flags,
                        (struct given_flag){flag, setting->value,
                                            arena_format(&invocation->arena, "%s: line %zu",
                                                         file_title(path), setting->line)});
    }
    EACH (given, typed.flags)
        VECTOR_PUSH(invocation->flags, *given);
    if (!invocation->operands.count && file.command.count)
        invocation->operands = file.command;
    VECTOR_FREE(typed.flags);
    VECTOR_FREE(flags);
    VECTOR_FREE(keys);
    return file;
}
