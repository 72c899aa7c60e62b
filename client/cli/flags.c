/* A command's flags: reading them with getopt_long, looking them up, and listing them as help. */
#include "client/cli/command.h"
#include "client/home.h"
#include "client/parse/values.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_FLAGS = 64,
    FIRST_LONG_OPTION = 256, /* above what getopt_long returns for a letter */
    HELP_COLUMN = 29,
};

const struct flag cluster_flags[] = {
    FLAG("address", "HOST[:PORT],...",
         "the head or heads (default: GANGWAY_ADDRESS, else the saved one)"),
    FLAG("token-file", "FILE", "the cluster's token (default: GANGWAY_TOKEN, else the saved one)"),
    {0},
};

const struct flag json_flags[] = {
    FLAG("json", NULL, "print JSON, and nothing else, on standard output"),
    {0},
};

static const struct flag help_flag = FLAG("help", NULL, "show this help", .letter = 'h');

struct known_flags {
    const struct flag *items[MAX_FLAGS];
    uint32_t count;
};

static struct known_flags flags_of(const struct command *command)
{
    struct known_flags known = {0};
    for (size_t set = 0; set < MAX_FLAG_SETS; set++) {
        for (const struct flag *flag = command->flags[set]; flag && flag->name; flag++) {
            assert(known.count + 1 < MAX_FLAGS);
            known.items[known.count++] = flag;
        }
    }
    known.items[known.count++] = &help_flag;
    return known;
}

void print_command_help(const struct command *command)
{
    printf("Usage: gangway %s [FLAGS]%s%s\n\n%s.\n", command->name, command->operands ? " " : "",
           command->operands ? command->operands : "", command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\nFlags:\n");
    struct known_flags known = flags_of(command);
    for (uint32_t i = 0; i < known.count; i++) {
        const struct flag *flag = known.items[i];
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", flag->help,
               flag->repeats ? "; may be repeated" : "");
    }
    printf("\nExample:\n");
    for (const char *line = command->example; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length;
    }
}

/* The flag for what getopt_long returned or left in optopt, or NULL. */
static const struct flag *flag_for(const struct known_flags *known, int option)
{
    if (option >= FIRST_LONG_OPTION)
        return known->items[option - FIRST_LONG_OPTION];
    for (uint32_t i = 0; option && i < known->count; i++)
        if (known->items[i]->letter == option)
            return known->items[i];
    return NULL;
}

static const char *last_word(const char *name)
{
    const char *dash = strrchr(name, '-');
    return dash ? dash + 1 : name;
}

/* One that starts with what was typed or ends with its last word: --num-gpus for --gpus. */
static const char *related_name(const char *typed, const struct text_list *names)
{
    EACH (name, *names)
        if (*typed &&
            (text_starts_with(*name, typed) || strcmp(last_word(*name), last_word(typed)) == 0))
            return *name;
    return NULL;
}

static _Noreturn void refuse_option(struct invocation *invocation, const struct known_flags *known,
                                    const char *argument)
{
    const char *command = invocation->command->name;
    const struct flag *flag = flag_for(known, optopt);
    if (flag && flag->value)
        quit_with(EXIT_INVALID, "--%s needs a value: --%s %s", flag->name, flag->name, flag->value);
    if (flag)
        quit_with(EXIT_INVALID, "--%s takes no value", flag->name);
    if (optopt)
        quit_with(EXIT_INVALID, "'%s' has no flag -%c; see 'gangway %s --help'", command, optopt,
                  command);

    const char *names[MAX_FLAGS];
    for (uint32_t i = 0; i < known->count; i++)
        names[i] = known->items[i]->name;
    const char *typed = arena_copy(&invocation->arena, argument, strcspn(argument, "="));
    struct text_list choices = {names, known->count};
    const char *nearest = nearest_name(typed + 2, &choices) ?: related_name(typed + 2, &choices);
    if (nearest)
        quit_with(EXIT_INVALID, "'%s' has no flag %s; did you mean --%s?", command, typed, nearest);
    quit_with(EXIT_INVALID, "'%s' has no flag %s; see 'gangway %s --help'", command, typed,
              command);
}

/* As in `--name $UNSET --detach`. A value that starts with dashes can follow an equals sign. */
static void refuse_missing_value(const struct flag *flag, const char *value, bool is_own_word)
{
    if (is_own_word && strncmp(value, "--", 2) == 0)
        quit_with(EXIT_INVALID, "--%s needs a value, but '%s' follows it: --%s %s", flag->name,
                  value, flag->name, flag->value);
    if (!*value && !flag->may_be_empty)
        quit_with(EXIT_INVALID, "--%s is empty: give it a value, or leave it out", flag->name);
}

static void take_flag(struct invocation *invocation, const struct flag *flag, const char *value)
{
    if (flag == &help_flag) {
        print_command_help(invocation->command);
        leave(EXIT_DONE);
    }
    if (flag->value && !flag->repeats && flag_given(invocation, flag->name))
        quit_with(EXIT_INVALID, "--%s is given twice", flag->name);
    VECTOR_PUSH(invocation->flags, (struct given_flag){flag, flag->value ? value : "", NULL});
}

static void check_operands(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    if (invocation->operands.count < command->least_operands)
        quit_with(EXIT_INVALID, "'%s' needs %s; see 'gangway %s --help'", command->name,
                  command->operands, command->name);
    if (invocation->operands.count > command->most_operands)
        quit_with(EXIT_INVALID, "'%s' does not expect '%s'; see 'gangway %s --help'", command->name,
                  invocation->operands.items[command->most_operands], command->name);
}

void invocation_parse(struct invocation *invocation, int count, char **arguments)
{
    struct known_flags known = flags_of(invocation->command);
    struct option options[MAX_FLAGS + 1] = {0};
    struct sentence letters = {0};
    sentence_add(&letters, "%s", invocation->command->operands_end_flags ? "+" : "");
    for (uint32_t i = 0; i < known.count; i++) {
        const struct flag *flag = known.items[i];
        options[i] = (struct option){flag->name, flag->value ? required_argument : no_argument,
                                     NULL, FIRST_LONG_OPTION + (int)i};
        if (flag->letter)
            sentence_add(&letters, "%c%s", flag->letter, flag->value ? ":" : "");
    }

    /* getopt_long skips its first argument. */
    arguments--;
    count++;
    opterr = 0;
    for (int option; (option = getopt_long(count, arguments, letters.text, options, NULL)) != -1;) {
        const struct flag *flag = flag_for(&known, option);
        if (!flag)
            refuse_option(invocation, &known, arguments[optind - 1]);
        if (flag->value)
            refuse_missing_value(flag, optarg, optarg == arguments[optind - 1]);
        take_flag(invocation, flag, optarg);
    }
    invocation->operands =
        (struct text_list){(const char **)arguments + optind, (uint32_t)(count - optind)};
    check_operands(invocation);
}

const char *flag_text(const struct invocation *invocation, const char *name)
{
    EACH (given, invocation->flags)
        if (strcmp(given->flag->name, name) == 0)
            return given->value;
    return NULL;
}

const char *flag_path(struct invocation *invocation, const char *name)
{
    const char *text = flag_text(invocation, name);
    if (!text)
        return NULL;
    struct path path;
    struct error error;
    require(path_from_text(text, &path, &error), &error);
    return arena_format(&invocation->arena, "%s", path.text);
}

bool flag_given(const struct invocation *invocation, const char *name)
{
    return flag_text(invocation, name) != NULL;
}

struct text_list flag_texts(struct invocation *invocation, const char *name)
{
    struct text_list values = {
        .items = ARENA_NEW(&invocation->arena, const char *, invocation->flags.count + 1)};
    EACH (given, invocation->flags)
        if (strcmp(given->flag->name, name) == 0)
            values.items[values.count++] = given->value;
    return values;
}

const char *flag_title(const struct invocation *invocation, const char *name)
{
    /* Apart from the invocation's, which may be const. It lasts as long as the command. */
    static struct arena titles;
    EACH (given, invocation->flags)
        if (strcmp(given->flag->name, name) == 0 && given->origin)
            return arena_format(&titles, "%s: --%s", given->origin, name);
    return arena_format(&titles, "--%s", name);
}

int64_t flag_integer(struct invocation *invocation, const char *name, int64_t low, int64_t high,
                     int64_t absent)
{
    const char *text = flag_text(invocation, name);
    struct error error;
    int64_t value = absent;
    require(!text || parse_integer(text, flag_title(invocation, name), low, high, &value, &error),
            &error);
    return value;
}

int64_t flag_duration_ms(struct invocation *invocation, const char *name, int64_t absent)
{
    const char *text = flag_text(invocation, name);
    struct error error;
    int64_t value = absent;
    require(!text || parse_duration(text, flag_title(invocation, name), &value, &error), &error);
    return value;
}

int64_t flag_job_time_limit_ms(struct invocation *invocation, const char *name)
{
    const char *text = flag_text(invocation, name);
    struct error error;
    int64_t value = 0;
    require(!text || parse_time_limit(text, flag_title(invocation, name), &value, &error), &error);
    return value;
}

int64_t flag_amount(struct invocation *invocation, const char *name, const char *resource,
                    int64_t absent)
{
    const char *text = flag_text(invocation, name);
    struct error error;
    int64_t value = absent;
    if (text && !parse_typed_amount(resource, text, &value, &error))
        quit_with(EXIT_INVALID, "%s: %s", flag_title(invocation, name), error.message);
    return value;
}

void flags_exclude(const struct invocation *invocation, const char *one, const char *other)
{
    if (flag_given(invocation, one) && flag_given(invocation, other))
        quit_with(EXIT_INVALID, "%s cannot be used with --%s", flag_title(invocation, one), other);
}
