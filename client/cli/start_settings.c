/* The flags of a head and of a node, with their checks and defaults. */
#include "client/cli/start_settings.h"

#include "client/cli/etcd_flags.h"
#include "client/parse/values.h"
#include "common/clock.h"
#include "protocol/transport/link.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    LEAST_OUTPUT_LIMIT_BYTES = 1 << 20,
    DEFAULT_HEALTH_MS = 60 * 1000, /* the interval, and the timeout */
    LEAST_HEALTH_MS = 100,
    LAST_XID = 999,
};

const struct flag head_flags[] = {
    FLAG("port", "PORT", "the head's port; 0 picks a free one (default: the last one, or 6479)"),
    FLAG("bind", "ADDR", "the address that the head listens on (default: all)"),
    FLAG("dashboard-port", "PORT",
         "for the dashboard and /metrics; 0 picks a free one (default: 8479)"),
    FLAG("dashboard-host", "ADDR", "the address that they are served on (default: 127.0.0.1)"),
    FLAG("no-agent", NULL, "start only the coordinator: the head is not a node"),
    FLAG("agent", NULL, "be a node again, after --no-agent"),
    FLAG("forget-settings", NULL, "use the defaults, not the flags that the head last had"),
    FLAG("fresh", NULL, "move the head's stored state aside, and start empty"),
    FLAG("node-timeout", "T", "the silence after which a node is DEAD (default: 30s)"),
    FLAG("power-off", "COMMAND", "turns off $GANGWAY_NODE when it is DEAD by silence",
         .may_be_empty = true),
    FLAG("owner-timeout", "T", "the silence after which a client's groups go (default: 5m)"),
    FLAG("earmark-limit", "T", "how long a big group may hold up later ones (default: 15m)"),
    FLAG("keep", "T",
         "how long ended jobs, their output and removed groups are kept (default: 30d)"),
    {0},
};

const struct flag node_flags[] = {
    FLAG("node-name", "NAME", "the node's name (default: the host name)"),
    FLAG("node-ip-address", "IP", "where other nodes' ranks reach this one"),
    FLAG("num-cpus", "N", "CPUs to offer (default: detected)"),
    FLAG("num-gpus", "N", "GPUs to offer (default: detected)"),
    FLAG("memory", "SIZE", "memory to offer, such as 64G (default: detected)"),
    FLAG("resources", "LIST", "other resources, such as licence=2,scratch=500",
         .may_be_empty = true),
    FLAG("devices", "NAME=ID,ID,...", "a resource made of instances", .repeats = true),
    FLAG("labels", "K=V,...", "labels for selectors and --same", .may_be_empty = true),
    FLAG("health-check", "COMMAND", "the node is drained while this fails", .may_be_empty = true),
    FLAG("health-interval", "T", "the time between health checks (default: 1m)"),
    FLAG("health-timeout", "T", "a health check that takes longer has failed (default: 1m)"),
    FLAG("fatal-xids", "LIST",
         "the errors that drain a GPU (default: 48,62,64,74,79,95,119,120,140)",
         .may_be_empty = true),
    FLAG("env", "K=V", "a variable for every rank on this node", .repeats = true),
    FLAG("output-limit", "SIZE",
         "what the node's kept output may take in all (default: 10G, and half the free room)"),
    {0},
};

void refuse_flags(const struct invocation *invocation, const struct flag *set, const char *why)
{
    for (const struct flag *flag = set; flag->name; flag++)
        if (flag_given(invocation, flag->name))
            quit_with(EXIT_INVALID, "--%s %s", flag->name, why);
}

/* A host without a port, and without brackets if it had them. NULL if the flag was not given. */
static const char *flag_host(struct invocation *invocation, const char *name)
{
    const char *text = flag_text(invocation, name);
    struct address address;
    if (!text)
        return NULL;
    if (!address_parse(text, &address, NULL) || strlen(address.host) > MAX_NAME_BYTES ||
        (strcmp(text, address.host) != 0 && text[strlen(text) - 1] != ']'))
        quit_with(EXIT_INVALID, "--%s takes an IP address or a host name, without a port: not '%s'",
                  name, text);
    return arena_format(&invocation->arena, "%s", address.host);
}

/* Debian and Ubuntu give the host's own name 127.0.1.1, which other machines do not know it by. */
static const char *hidden_loopback(struct invocation *invocation, const char *host)
{
    struct address ip;
    bool hidden = host && !host_is_loopback(host) && resolve_host(host, &ip) == 0 &&
                  host_is_loopback(ip.host);
    return hidden ? arena_format(&invocation->arena, "%s", ip.host) : NULL;
}

static const char *read_bind(struct invocation *invocation)
{
    const char *host = flag_host(invocation, "bind");
    const char *loopback = hidden_loopback(invocation, host);
    if (loopback)
        complain("%s is %s on this machine: to let others in, give --bind an IP address", host,
                 loopback);
    return loopback ?: host;
}

static const char *read_node_address(struct invocation *invocation)
{
    const char *host = flag_host(invocation, "node-ip-address");
    const char *loopback = hidden_loopback(invocation, host);
    if (loopback)
        complain("%s is %s on this machine, so the node goes by its address on the way to the head",
                 host, loopback);
    return loopback ? NULL : host;
}

static int64_t flag_time_limit(struct invocation *invocation, const char *name, int64_t least_ms,
                               int64_t absent)
{
    int64_t duration_ms = flag_duration_ms(invocation, name, absent);
    if (duration_ms < least_ms)
        quit_with(EXIT_INVALID, "--%s must be at least %s", name, duration_text(least_ms).text);
    return duration_ms;
}

static const char *flag_command(struct invocation *invocation, const char *name)
{
    const char *text = flag_text(invocation, name);
    if (text && strlen(text) > MAX_PATH_BYTES)
        quit_with(EXIT_INVALID, "--%s is past the limit of %d bytes: put it in a script", name,
                  MAX_PATH_BYTES);
    /* The shell would take blanks for a command that succeeds. */
    return text && text[strspn(text, " \t\n")] ? text : NULL;
}

struct coordinator_settings read_head_flags(struct invocation *invocation)
{
    const char *dashboard_host = flag_host(invocation, "dashboard-host");
    return (struct coordinator_settings){
        .foreground = flag_given(invocation, "block"),
        .bind = read_bind(invocation),
        .port = {flag_given(invocation, "port"),
                 flag_integer(invocation, "port", 0, UINT16_MAX, 0)},
        .dashboard_host = dashboard_host ? dashboard_host : "127.0.0.1",
        .dashboard_port = {flag_given(invocation, "dashboard-port"),
                           flag_integer(invocation, "dashboard-port", 0, UINT16_MAX, 0)},
        .fresh = flag_given(invocation, "fresh"),
        .power_off = flag_command(invocation, "power-off"),
        .node_timeout_ms = flag_time_limit(invocation, "node-timeout", MIN_NODE_TIMEOUT_MS,
                                           DEFAULT_NODE_TIMEOUT_MS),
        .owner_timeout_ms = flag_time_limit(invocation, "owner-timeout", MIN_OWNER_TIMEOUT_MS,
                                            DEFAULT_OWNER_TIMEOUT_MS),
        .earmark_limit_ms =
            flag_time_limit(invocation, "earmark-limit", 1, DEFAULT_EARMARK_LIMIT_MS),
        .keep_ms = flag_time_limit(invocation, "keep", MIN_KEEP_MS, DEFAULT_KEEP_MS),
        .etcd = read_etcd_flags(invocation),
    };
}

static const char *read_name(struct invocation *invocation)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    const char *stated = flag_text(invocation, "node-name");
    struct error error;
    if (!node_name_check(stated ? stated : host, &error))
        quit_with(EXIT_INVALID, "%s; choose one with --node-name", error.message);
    return stated ? stated : arena_format(&invocation->arena, "%s", host);
}

/* CPU, GPU and memory have flags of their own, but may also be named in --resources. */
static struct maybe_int take_amount(struct invocation *invocation, const char *flag,
                                    const char *name, struct resource_list *resources)
{
    struct maybe_int amount = {flag_given(invocation, flag),
                               flag_amount(invocation, flag, name, 0)};
    uint32_t kept = 0;
    EACH (resource, *resources) {
        if (strcmp(resource->name, name) != 0)
            resources->items[kept++] = *resource;
        else if (amount.set)
            quit_with(EXIT_INVALID, "%s is given twice: by --%s and in --resources", name, flag);
        else
            amount = (struct maybe_int){true, resource->amount};
    }
    resources->count = kept;
    return amount;
}

static void read_resources(struct invocation *invocation, struct agent_settings *settings)
{
    const char *text = flag_text(invocation, "resources");
    struct error error;
    if (text && !parse_resources(text, &invocation->arena, &settings->resources, &error))
        quit_with(EXIT_INVALID, "--resources: %s", error.message);
    settings->cpus = take_amount(invocation, "num-cpus", RESOURCE_CPU, &settings->resources);
    settings->gpus = take_amount(invocation, "num-gpus", RESOURCE_GPU, &settings->resources);
    settings->memory = take_amount(invocation, "memory", RESOURCE_MEMORY, &settings->resources);
    if (settings->gpus.value % AMOUNT_ONE != 0)
        quit_with(EXIT_INVALID, "--num-gpus must be a whole number");
    if (settings->gpus.value > MAX_NODE_INSTANCES * AMOUNT_ONE)
        quit_with(EXIT_INVALID, "--num-gpus is past the limit of %d instances a node",
                  MAX_NODE_INSTANCES);
}

static void require_agreement(const struct device_set *set, const char *name, const char *flag,
                              struct maybe_int stated)
{
    if (strcmp(set->name, name) == 0 && stated.set && stated.value != set->ids.count * AMOUNT_ONE)
        quit_with(EXIT_INVALID, "--devices names %u %s%s, but --%s is %s", set->ids.count, name,
                  plural(set->ids.count), flag, amount_text(name, stated.value).text);
}

static void read_devices(struct invocation *invocation, struct agent_settings *settings)
{
    struct text_list texts = flag_texts(invocation, "devices");
    struct device_set_list *devices = &settings->devices;
    devices->items = ARENA_NEW(&invocation->arena, struct device_set, texts.count);
    EACH (text, texts) {
        struct device_set set;
        struct error error;
        if (!parse_devices(*text, &invocation->arena, &set, &error))
            quit_with(EXIT_INVALID, "--devices: %s", error.message);
        if (devices_find(devices, set.name) || resources_get(&settings->resources, set.name))
            quit_with(EXIT_INVALID, "%s is given twice: --devices alone says how many there are",
                      set.name);
        require_agreement(&set, RESOURCE_CPU, "num-cpus", settings->cpus);
        require_agreement(&set, RESOURCE_GPU, "num-gpus", settings->gpus);
        devices->items[devices->count++] = set;
    }
}

static void read_health(struct invocation *invocation, struct agent_settings *settings)
{
    settings->health_check = flag_command(invocation, "health-check");
    settings->health_interval_ms =
        flag_time_limit(invocation, "health-interval", LEAST_HEALTH_MS, DEFAULT_HEALTH_MS);
    settings->health_timeout_ms =
        flag_time_limit(invocation, "health-timeout", LEAST_HEALTH_MS, DEFAULT_HEALTH_MS);
    const char *xids = flag_text(invocation, "fatal-xids");
    struct error error;
    settings->xids_stated = xids != NULL;
    bool sound = !xids || !*xids ||
                 parse_indices(xids, "", &invocation->arena, &settings->fatal_xids, &error);
    EACH (xid, settings->fatal_xids)
        sound &= *xid <= LAST_XID;
    if (!sound)
        quit_with(EXIT_INVALID,
                  "--fatal-xids takes numbers up to %d, as in 48,79,119-120: not '%s'", LAST_XID,
                  xids);
}

struct agent_settings read_node_flags(struct invocation *invocation)
{
    struct agent_settings settings = {
        .foreground = flag_given(invocation, "block"),
        .name = read_name(invocation),
        .node_address = read_node_address(invocation),
        .head = flag_given(invocation, "head"),
        .environment = flag_texts(invocation, "env"),
        .output_limit = {flag_given(invocation, "output-limit"),
                         flag_amount(invocation, "output-limit", RESOURCE_MEMORY, 0)},
    };
    if (settings.output_limit.set && settings.output_limit.value < LEAST_OUTPUT_LIMIT_BYTES)
        quit_with(EXIT_INVALID, "--output-limit must be at least 1M");
    read_resources(invocation, &settings);
    read_devices(invocation, &settings);
    read_health(invocation, &settings);
    const char *labels = flag_text(invocation, "labels");
    struct error error;
    if (labels && !parse_labels(labels, &invocation->arena, &settings.labels, &error))
        quit_with(EXIT_INVALID, "--labels: %s", error.message);
    if (labels_get(&settings.labels, NODE_LABEL))
        quit_with(EXIT_INVALID, "the label " NODE_LABEL " is the node's name: use --node-name");
    EACH (variable, settings.environment)
        if (**variable == '=' || !strchr(*variable, '='))
            quit_with(EXIT_INVALID, "--env takes NAME=VALUE");
    return settings;
}
