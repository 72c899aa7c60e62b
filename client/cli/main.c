/* The `gangway` command: finds what its first words name, and runs it. */
#include "client/cli/commands.h"
#include "client/cli/view.h"
#include "client/parse/values.h"

#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* clang-format off */
static const struct command *const commands[] = {
    &start_command,
    &stop_command,
    &restart_command,
    &connect_command,
    &token_command,
    &address_command,
    &backup_command,
    &status_command,
    &top_command,
    &usage_command,
    &dashboard_command,
    &events_command,
    &version_command,
    &team_set_command,
    &team_list_command,
    &team_remove_command,
    &whoami_command,
    &user_add_command,
    &user_list_command,
    &user_set_command,
    &user_revoke_command,
    &node_list_command,
    &node_show_command,
    &node_drain_command,
    &node_resume_command,
    &node_remove_command,
    &group_create_command,
    &group_list_command,
    &group_show_command,
    &group_explain_command,
    &group_wait_command,
    &group_resize_command,
    &group_remove_command,
    &run_command,
    &job_list_command,
    &job_show_command,
    &job_explain_command,
    &job_logs_command,
    &job_wait_command,
    &job_cancel_command,
    &job_update_command,
    &job_rerun_command,
    &job_signal_command,
    &job_detach_command,
    &job_forget_command,
};
/* clang-format on */

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

/* The second word of a command whose first is `family`; otherwise NULL. */
static const char *verb_in(const struct command *command, const char *family)
{
    size_t length = strlen(family);
    bool belongs = strncmp(command->name, family, length) == 0 && command->name[length] == ' ';
    return belongs ? command->name + length + 1 : NULL;
}

static const struct command *first_of_family(const char *family)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (verb_in(commands[i], family))
            return commands[i];
    return NULL;
}

/* Of one family, or with NULL of all. */
static void print_overview(FILE *out, const char *family)
{
    fprintf(out, "Usage: gangway COMMAND [FLAGS]\n\n");
    if (!family)
        fprintf(out, "Reserve groups of resources across machines, all or nothing, and run "
                     "commands in them.\n\n");
    fprintf(out, "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (!family || verb_in(commands[i], family))
            fprintf(out, "  %-15s%s\n", commands[i]->name, commands[i]->summary);
    fprintf(out, "\nEach has --help.\n\nExample:\n");
    if (family)
        fprintf(out, "  gangway %s list\n", family);
    else
        fprintf(out, "  gangway start --head\n  gangway run -n 2 -- hostname\n");
}

/* Those of the family; or without one, those whose second word was typed alone. */
static struct sentence related_commands(const char *family, const char *typed)
{
    struct sentence out = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *space = strchr(commands[i]->name, ' ');
        if (family ? verb_in(commands[i], family) != NULL : space && strcmp(space + 1, typed) == 0)
            sentence_add(&out, "%s'%s'", out.length ? ", " : "", commands[i]->name);
    }
    return out;
}

/* `family` is the first word, if that was right. */
static _Noreturn void refuse_command(struct arena *arena, const char *family, const char *typed)
{
    const char *words[COUNT_OF(commands)];
    struct text_list known = {words, 0};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *name = commands[i]->name;
        const char *word =
            family ? verb_in(commands[i], family) : arena_copy(arena, name, strcspn(name, " "));
        if (word)
            words[known.count++] = word;
    }
    const char *prefix = family ? arena_format(arena, "%s ", family) : "";
    const char *nearest = nearest_name(typed, &known);
    if (nearest)
        quit_with(EXIT_INVALID, "there is no command '%s%s'; did you mean '%s%s'?", prefix, typed,
                  prefix, nearest);
    struct sentence related = related_commands(family, typed);
    if (related.length)
        quit_with(EXIT_INVALID, "there is no command '%s%s'; try %s", prefix, typed, related.text);
    quit_with(EXIT_INVALID, "there is no command '%s'; 'gangway --help' lists them", typed);
}

struct arguments {
    char **items;
    int count;
};

/* Takes the next word of the command's name out, from behind any flags that all commands share. */
static const char *take_word(struct arguments *arguments)
{
    for (int i = 0; i < arguments->count; i++) {
        char *word = arguments->items[i];
        if (strcmp(word, "--address") == 0 || strcmp(word, "--token-file") == 0) {
            i++;
        } else if (word[0] != '-' || strcmp(word, "--version") == 0) {
            memmove(arguments->items + 1, arguments->items, (size_t)i * sizeof(char *));
            *arguments = (struct arguments){arguments->items + 1, arguments->count - 1};
            return word[0] == '-' ? version_command.name : word;
        }
    }
    return NULL;
}

static bool asks_for_help(const struct arguments *arguments)
{
    return arguments->count &&
           (strcmp(arguments->items[0], "--help") == 0 || strcmp(arguments->items[0], "-h") == 0);
}

static const struct command *take_command(struct arguments *arguments, struct arena *arena)
{
    const char *word = take_word(arguments);
    bool help = word && strcmp(word, "help") == 0;
    if (help)
        word = take_word(arguments);
    const char *family = word && first_of_family(word) ? word : NULL;
    if (family)
        word = take_word(arguments);
    if (!word) {
        help = help || asks_for_help(arguments);
        print_overview(help ? stdout : stderr, family);
        leave(help ? EXIT_DONE : EXIT_INVALID);
    }
    const struct command *command =
        find_command(family ? arena_format(arena, "%s %s", family, word) : word);
    if (!command)
        refuse_command(arena, family, word);
    if (help) {
        print_command_help(command);
        leave(EXIT_DONE);
    }
    return command;
}

static int run_version(struct invocation *invocation)
{
    return print_fact(invocation, "version", gangway_version(),
                      arena_format(&invocation->arena, "gangway %s", gangway_version()));
}

const struct command version_command = {
    .name = "version",
    .summary = "Print this program's version",
    .example = "gangway version",
    .flags = {json_flags},
    .run = run_version,
};

/* A closed standard descriptor would be taken by the connection, and then be read or printed to. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            _exit(EXIT_REFUSED);
}

int main(int count, char **items)
{
    static struct invocation invocation;
    fill_standard_descriptors();
    memory_tune();
    /* Names are UTF-8 whatever the user's locale, and tables need their widths. */
    setlocale(LC_CTYPE, "C.UTF-8");
    struct arguments arguments = {items + 1, count - 1};
    invocation.command = take_command(&arguments, &invocation.arena);
    invocation_parse(&invocation, arguments.count, arguments.items);
    leave(invocation.command->run(&invocation));
}
