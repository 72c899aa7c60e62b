/* Finds the home, and reads and saves the address and token, from flags, variables or files. */
#include "client/home.h"

#include "client/parse/span.h"
#include "common/private_folders.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAVED "auto"
#define OWN_ADDRESS "own-address"

/* An empty variable is the same as an unset one. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool path_add(struct path *path, const char *part, struct error *error)
{
    size_t length = strlen(path->text);
    size_t room = sizeof(path->text) - length;
    const char *slash = length && *part && path->text[length - 1] != '/' ? "/" : "";
    if ((size_t)snprintf(path->text + length, room, "%s%s", slash, part) >= room)
        return fail(error, ERROR_INVALID, "the path '%.60s...' is past the limit of %d bytes",
                    path->text, MAX_PATH_BYTES);
    return true;
}

static bool add_login_folder(struct path *path, struct error *error)
{
    if (variable("HOME"))
        return path_add(path, variable("HOME"), error);
    char buffer[4096];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(geteuid(), &entry, buffer, sizeof(buffer), &found);
    return found ? path_add(path, found->pw_dir, error)
                 : fail(error, ERROR_FAILED, "this user has no home folder: set GANGWAY_HOME");
}

bool path_from_text(const char *text, struct path *path, struct error *error)
{
    path->text[0] = '\0';
    if (strcmp(text, "~") != 0 && strncmp(text, "~/", 2) != 0)
        return path_add(path, text, error);
    return add_login_folder(path, error) && path_add(path, text[1] ? text + 2 : "", error);
}

static bool find_stated_home(const char *text, struct path *path, struct error *error)
{
    struct path typed;
    if (!path_from_text(text, &typed, error))
        return false;
    if (typed.text[0] != '/' && !getcwd(path->text, sizeof(path->text)))
        return fail(error, ERROR_FAILED, "cannot tell where GANGWAY_HOME=%s is: %m", text);
    return path_add(path, typed.text, error);
}

bool home_path(const char *name, struct path *path, struct error *error)
{
    const char *home = variable("GANGWAY_HOME");
    const char *state = variable("XDG_STATE_HOME");
    path->text[0] = '\0';
    if (home)
        return find_stated_home(home, path, error) && path_add(path, name, error);
    bool found = state && state[0] == '/'
                     ? path_add(path, state, error)
                     : add_login_folder(path, error) && path_add(path, ".local/state", error);
    return found && path_add(path, "gangway", error) && path_add(path, name, error);
}

bool folder_create(const char *folder, struct error *error)
{
    struct path path = {0};
    if (!path_add(&path, folder, error))
        return false;
    for (char *end = path.text; *end;) {
        end = strchrnul(end + 1, '/');
        char next = *end;
        *end = '\0';
        if (mkdir(path.text, 0700) != 0 && errno != EEXIST)
            return fail(error, ERROR_FAILED, "cannot make the folder %s: %m", path.text);
        *end = next;
    }
    return true;
}

/* Reads up to `size` - 1 bytes and adds a NUL. Leaves the cause of a failure in errno. */
static bool read_start(const char *path, char *text, size_t size)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!file)
        return false;
    text[fread(text, 1, size - 1, file)] = '\0';
    int cause = ferror(file) ? errno : 0;
    if (file != stdin)
        fclose(file);
    errno = cause;
    return cause == 0;
}

/* The address, and the boot and network namespace, since other machines may share the home. */
static struct sentence own_address_note(const struct address *address)
{
    char boot[64] = "";
    struct stat network = {0};
    read_start("/proc/sys/kernel/random/boot_id", boot, sizeof(boot));
    stat("/proc/self/ns/net", &network);
    struct sentence note = {0};
    sentence_add(&note, "%s %.36s %llu", address_text(address).text, boot,
                 (unsigned long long)network.st_ino);
    return note;
}

static bool was_own_address(const struct address *address)
{
    struct path path;
    struct error error;
    char noted[MAX_SENTENCE_BYTES];
    if (!home_path(OWN_ADDRESS, &path, &error) || !read_start(path.text, noted, sizeof(noted)))
        return false;
    noted[strcspn(noted, "\n")] = '\0';
    return strcmp(noted, own_address_note(address).text) == 0;
}

/* A head starts without the note, as it must on a full disk. */
void home_note_own_address(const struct address *address)
{
    struct error ignored;
    if (!was_own_address(address))
        home_save(OWN_ADDRESS, own_address_note(address).text, &ignored);
}

/* Binding asks the kernel, and sends nothing. */
bool no_interface_has(const char *host)
{
    struct addrinfo *found;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        return false;
    int probe = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool absent =
        probe >= 0 && bind(probe, found->ai_addr, found->ai_addrlen) != 0 && errno == EADDRNOTAVAIL;
    if (probe >= 0)
        close(probe);
    freeaddrinfo(found);
    return absent;
}

static bool read_saved_address(struct address_list *addresses, struct error *error)
{
    struct path path;
    char text[MAX_PATH_BYTES];
    if (!home_path(HOME_ADDRESS, &path, error))
        return false;
    if (!read_start(path.text, text, sizeof(text)))
        return errno == ENOENT
                   ? fail(error, ERROR_UNREACHABLE,
                          "no cluster is known here: start one with 'gangway start --head', or "
                          "name one with 'gangway connect HOST' or --address")
                   : fail(error, ERROR_UNREACHABLE, "cannot read %s: %m", path.text);
    struct span line = span_trim(span_past_mark(span_of(text)));
    text[span_end(line) - text] = '\0';
    if (!address_list_parse(line.start, addresses, error))
        return fail(error, ERROR_INVALID, "%s: %s", path.text, error->message);
    struct address *address = &addresses->items[0];
    if (was_own_address(address) && no_interface_has(address->host))
        snprintf(address->host, sizeof(address->host), "127.0.0.1");
    return true;
}

bool home_find_address(const char *stated, struct address_list *addresses, struct error *error)
{
    const char *text = stated ? stated : variable("GANGWAY_ADDRESS");
    if (!text || strcmp(text, SAVED) == 0)
        return read_saved_address(addresses, error);
    return address_list_parse(text, addresses, error);
}

bool token_from_text(const char *text, const char *source, struct token *token, struct error *error)
{
    struct span word = span_trim(span_past_mark(span_of(text)));
    if (word.size == 0)
        return fail(error, ERROR_TOKEN, "%s is empty: 'gangway token' on the head prints the token",
                    source);
    bool plain = word.size <= MAX_TOKEN_BYTES;
    for (size_t i = 0; i < word.size; i++)
        plain = plain && word.start[i] > ' ' && word.start[i] <= '~';
    if (!plain)
        return fail(error, ERROR_TOKEN,
                    "%s is not a token, which is one word of plain ASCII: 'gangway token' on the "
                    "head prints it",
                    source);
    memcpy(token->text, word.start, word.size);
    token->text[word.size] = '\0';
    return true;
}

/* A launcher may copy a rank's variables to a machine where another user has made its folder. */
static bool is_anothers_private_file(const char *path)
{
    char copy[MAX_PATH_BYTES];
    snprintf(copy, sizeof(copy), "%s", path);
    struct stat folder;
    return text_starts_with(path, PRIVATE_FOLDER_PREFIX) &&
           (lstat(dirname(copy), &folder) != 0 || folder.st_uid != geteuid());
}

static bool read_token(const char *path, struct token *token, struct error *error)
{
    if (is_anothers_private_file(path))
        return fail(error, ERROR_TOKEN,
                    "the token file %s is not that of a rank of yours on this machine: give the "
                    "token by --token-file or GANGWAY_TOKEN",
                    path);
    char text[2 * MAX_TOKEN_BYTES];
    if (!read_start(path, text, sizeof(text)))
        return fail(error, ERROR_TOKEN,
                    "cannot read the token file %s: %m; run 'gangway token' on the head, and give "
                    "what it prints by --token-file or GANGWAY_TOKEN",
                    path);
    return token_from_text(text, path, token, error);
}

bool home_find_token(const char *stated_file, struct token *token, struct error *error)
{
    if (!stated_file && variable("GANGWAY_TOKEN"))
        return token_from_text(variable("GANGWAY_TOKEN"), "GANGWAY_TOKEN", token, error);
    const char *file = stated_file ? stated_file : variable("GANGWAY_TOKEN_FILE");
    struct path typed;
    if (file && strcmp(file, SAVED) != 0)
        return path_from_text(file, &typed, error) && read_token(typed.text, token, error);
    struct path saved;
    if (!home_path(HOME_TOKEN, &saved, error))
        return false;
    if (access(saved.text, F_OK) != 0 && errno == ENOENT)
        return fail(
            error, ERROR_TOKEN,
            "no token is saved in %s. 'gangway start --head' makes one, and 'gangway token' "
            "there prints it, to be given here by --token-file or GANGWAY_TOKEN",
            saved.text);
    return read_token(saved.text, token, error);
}

bool home_save(const char *name, const char *line, struct error *error)
{
    struct path draft;
    struct path path;
    if (!home_path("", &draft, error) || !folder_create(draft.text, error) ||
        !path_add(&draft, ".draft-XXXXXX", error) || !home_path(name, &path, error))
        return false;
    int file = mkostemp(draft.text, O_CLOEXEC);
    if (file < 0)
        return fail(error, ERROR_FAILED, "cannot write %s: %m", path.text);
    bool saved =
        dprintf(file, "%s\n", line) > 0 && fsync(file) == 0 && rename(draft.text, path.text) == 0;
    if (!saved) {
        error_set(error, ERROR_FAILED, "cannot write %s: %m", path.text);
        unlink(draft.text);
    }
    close(file);
    return saved;
}
