#include "client/cli/etcd_flags.h"

#include "common/text.h"
#include "protocol/transport/link.h"

#include <string.h>
#include <unistd.h>

enum {
    MOST_URLS = 16,
};

const struct flag etcd_flags[] = {
    FLAG("etcd", "URL,...", "be one of several heads, which agree through this etcd"),
    FLAG("etcd-ca", "FILE", "the authority of etcd's certificates (default: the system's)"),
    FLAG("etcd-cert", "FILE", "the certificate that this head shows etcd"),
    FLAG("etcd-key", "FILE", "its key"),
    FLAG("etcd-begin", NULL, "begin a new cluster with a token that you have, if etcd has none"),
    FLAG("etcd-replace", NULL, "make this head's store the cluster's, whatever the others hold"),
    FLAG("no-etcd", NULL, "be the only head again, once the others are stopped"),
    {0},
};

bool etcd_flags_given(const struct invocation *invocation)
{
    for (const struct flag *flag = etcd_flags; flag->name; flag++)
        if (flag_given(invocation, flag->name))
            return true;
    return false;
}

static const char *checked_url(char *url, bool needs_tls)
{
    size_t length = strlen(url);
    if (length && url[length - 1] == '/')
        url[length - 1] = '\0';
    bool has_tls = text_starts_with(url, "https://");
    const char *place = has_tls || text_starts_with(url, "http://") ? strchr(url, '/') + 2 : "";
    struct address address;
    if (!address_parse(place, &address, NULL) || strpbrk(place, "/@?#") ||
        !strchr(strchr(place, ']') ?: place, ':'))
        quit_with(EXIT_INVALID, "--etcd takes URLs such as https://head1:2379: not '%s'", url);
    if (needs_tls && !has_tls)
        quit_with(EXIT_INVALID, "--etcd-ca and --etcd-cert are for https, which %s is not", url);
    return url;
}

static const char *read_file_flag(struct invocation *invocation, const char *name)
{
    const char *path = flag_path(invocation, name);
    if (!path)
        return NULL;
    if (access(path, R_OK) != 0)
        quit_with(EXIT_INVALID, "--%s: cannot read %s: %m", name, path);
    /* Links stay, since certificates are renewed by changing them. */
    char *folder = *path == '/' ? NULL : get_current_dir_name();
    if (folder)
        path = arena_format(&invocation->arena, "%s/%s", folder, path);
    free(folder);
    EACH (given, invocation->flags)
        if (strcmp(given->flag->name, name) == 0)
            given->value = path;
    return path;
}

struct etcd_settings read_etcd_flags(struct invocation *invocation)
{
    flags_exclude(invocation, "etcd", "no-etcd");
    struct etcd_settings settings = {
        .ca = read_file_flag(invocation, "etcd-ca"),
        .cert = read_file_flag(invocation, "etcd-cert"),
        .key = read_file_flag(invocation, "etcd-key"),
        .replaces = flag_given(invocation, "etcd-replace"),
        .begins = flag_given(invocation, "etcd-begin"),
        .left = flag_given(invocation, "no-etcd"),
    };
    if (!settings.cert != !settings.key)
        quit_with(EXIT_INVALID, "--etcd-cert and --etcd-key go together: give both");
    const char *list = flag_text(invocation, "etcd");
    bool needs_tls = settings.ca || settings.cert;
    if (!list && (needs_tls || settings.replaces || settings.begins))
        quit_with(EXIT_INVALID,
                  "--etcd-ca, --etcd-cert, --etcd-begin and --etcd-replace need --etcd URL,...");
    settings.urls.items = ARENA_NEW(&invocation->arena, const char *, MOST_URLS);
    for (char *rest = list ? arena_format(&invocation->arena, "%s", list) : NULL; rest;) {
        if (settings.urls.count == MOST_URLS)
            quit_with(EXIT_INVALID, "--etcd is past the limit of %d URLs", MOST_URLS);
        settings.urls.items[settings.urls.count++] = checked_url(strsep(&rest, ","), needs_tls);
    }
    return settings;
}
