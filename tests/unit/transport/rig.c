#include "tests/unit/transport/rig.h"

#include <dirent.h>
#include <stdio.h>
#include <uthash.h>

const char TOKEN[] = "0123456789abcdef0123456789abcdef";

struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

struct credentials *credentials_of(const char *token)
{
    static struct credentials *derived[3];
    struct credentials **slot = &derived[token_is_personal(token) ? 2 : token == TOKEN];
    if (!*slot)
        *slot = credentials_derive(token, NULL);
    return *slot;
}

static void keep_start(char last[static 64], struct bytes bytes)
{
    snprintf(last, 64, "%.*s", bytes.size < 63 ? (int)bytes.size : 63, (const char *)bytes.data);
}

static void on_request(void *context, uint32_t connection, struct principal principal,
                       struct bytes bytes)
{
    struct host *host = context;
    host->requests++;
    host->principal = principal;
    host->connection = connection;
    keep_start(host->last, bytes);
    if (host->echoes)
        server_answer(host->server, connection, bytes);
}

static void on_closed(void *context, uint32_t connection, bool by_peer)
{
    (void)connection;
    struct host *host = context;
    host->closed_by_peer += by_peer;
    host->closed_for_silence += !by_peer;
}

void host_open(struct host *host, const char *bind, uint16_t port, int sweep_ms)
{
    static const struct server_handlers HANDLERS = {on_request, on_closed};
    struct server_options options = {.address.port = port,
                                     .credentials = credentials_of(host->token ?: TOKEN),
                                     .sweep_ms = sweep_ms,
                                     .handshake_ms = host->handshake_ms};
    snprintf(options.address.host, sizeof(options.address.host), "%s", bind);
    struct error error = {0};
    host->server = server_open(EV_DEFAULT, &options, &HANDLERS, host, &error);
    ck_assert_msg(host->server, "%s", error.message);
}

static void on_up(void *context, const struct link_ends *ends)
{
    struct guest *guest = context;
    if (guest->ups++ == 0)
        guest->downs = 0;
    guest->ends = *ends;
}

static void on_down(void *context, const struct error *why)
{
    struct guest *guest = context;
    guest->downs++;
    guest->why = *why;
    if (guest->closes_in_handler)
        link_close(guest->link);
}

static void on_message(void *context, struct bytes bytes)
{
    struct guest *guest = context;
    guest->messages++;
    guest->last_size = bytes.size;
    HASH_FNV(bytes.data, bytes.size, guest->last_hash);
    keep_start(guest->last, bytes);
    if (guest->closes_in_handler)
        link_close(guest->link);
}

void guest_open(struct guest *guest, const char *host, uint16_t port, const char *token,
                enum channel channel)
{
    static const struct link_handlers HANDLERS = {on_up, on_down, on_message};
    struct address address = {.port = port};
    snprintf(address.host, sizeof(address.host), "%s", host);
    *guest = (struct guest){0};
    guest->link =
        link_open(EV_DEFAULT, &address, credentials_of(token), channel, &HANDLERS, guest, NULL);
    ck_assert_ptr_nonnull(guest->link);
}

void guest_connect(struct guest *guest, const struct host *host, enum channel channel)
{
    guest_open(guest, "127.0.0.1", server_port(host->server), TOKEN, channel);
    RUN_UNTIL(guest->ups > 0);
}

void guest_exchange(struct guest *guest, struct bytes bytes)
{
    for (int messages = guest->messages, sent_on = 0; guest->messages == messages; turn()) {
        if (sent_on != guest->ups)
            link_send(guest->link, bytes);
        sent_on = guest->ups;
    }
}

struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int hold_port(uint16_t *port)
{
    int held = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in name = loopback(0);
    ck_assert_int_eq(bind(held, (struct sockaddr *)&name, sizeof(name)), 0);
    ck_assert_int_eq(getsockname(held, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}), 0);
    *port = ntohs(name.sin_port);
    return held;
}

uint16_t hold_deaf_port(void)
{
    uint16_t port;
    ck_assert_int_eq(listen(hold_port(&port), 0), 0);
    struct sockaddr_in name = loopback(port);
    int filler = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(connect(filler, (struct sockaddr *)&name, sizeof(name)), 0);
    return port;
}

int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void do_nothing(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

void turn(void)
{
    ev_timer limit;
    ev_timer_init(&limit, do_nothing, 0.005, 0);
    ev_timer_start(EV_DEFAULT, &limit);
    ev_run(EV_DEFAULT, EVRUN_ONCE);
    ev_timer_stop(EV_DEFAULT, &limit);
}
