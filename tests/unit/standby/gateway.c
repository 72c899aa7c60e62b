/* The way to etcd, against members that this test plays on loopback. */
#include "coordinator/shell/etcd/gateway.h"

#include "common/memory.h"
#include "tests/unit/test.h"

#include <arpa/inet.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
};

enum manner {
    REFUSES,
    ANSWERS,
    HANGS_UP,
    IS_SILENT,
};

struct fake {
    enum manner manner;
    const char *url;
    ev_io listener;
    ev_io connection;
    int connections;
    int requests;
};

static struct arena arena;
static struct fake fakes[2];
static struct gateway *gateway;

static void on_bytes(struct ev_loop *loop, ev_io *connection, int events)
{
    (void)events;
    static const char ANSWER[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    struct fake *fake = CONTAINER_OF(connection, struct fake, connection);
    char bytes[4096];
    ssize_t size = read(connection->fd, bytes, sizeof(bytes));
    bool is_whole = size > 0 && bytes[size - 1] == '}';
    fake->requests += is_whole;
    if (is_whole && fake->manner == ANSWERS)
        ck_assert_int_gt(write(connection->fd, ANSWER, strlen(ANSWER)), 0);
    if (size <= 0 || (is_whole && fake->manner == HANGS_UP)) {
        ev_io_stop(loop, connection);
        close(connection->fd);
    }
}

static void on_caller(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    struct fake *fake = CONTAINER_OF(listener, struct fake, listener);
    fake->connections++;
    ev_io_stop(loop, &fake->connection);
    ev_io_init(&fake->connection, on_bytes, accept(listener->fd, NULL, NULL), EV_READ);
    ev_io_start(loop, &fake->connection);
}

static void play(struct fake *fake, enum manner manner)
{
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    ck_assert(bind(descriptor, (struct sockaddr *)&address, size) == 0 &&
              getsockname(descriptor, (struct sockaddr *)&address, &size) == 0);
    fake->manner = manner;
    fake->url = arena_format(&arena, "http://127.0.0.1:%u", ntohs(address.sin_port));
    if (manner == REFUSES)
        return;
    ck_assert_int_eq(listen(descriptor, 8), 0);
    ev_io_init(&fake->listener, on_caller, descriptor, EV_READ);
    ev_io_start(EV_DEFAULT, &fake->listener);
}

static void begin(enum manner first, enum manner second)
{
    static const char *urls[2];
    static const struct etcd_settings SETTINGS = {{urls, 2}, "", "", .key = ""};
    play(&fakes[0], first);
    play(&fakes[1], second);
    urls[0] = fakes[0].url;
    urls[1] = fakes[1].url;
    gateway = gateway_open(EV_DEFAULT, &SETTINGS, NULL);
    ck_assert_ptr_nonnull(gateway);
}

static void on_done(void *answered, const char *url, long status, struct bytes body,
                    const struct error *failure)
{
    (void)url;
    *(bool *)answered = !failure && status == 200 && body.size == 2;
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static bool is_answered(int64_t timeout_ms)
{
    bool answered = false;
    gateway_post(gateway, "/path", must_copy_text("{}"), timeout_ms, on_done, &answered);
    ev_run(EV_DEFAULT, 0);
    return answered;
}

TEST(a_member_that_refuses_is_passed_over_and_the_next_connection_is_kept)
{
    begin(REFUSES, ANSWERS);
    ck_assert(is_answered(PATIENCE_MS) && is_answered(PATIENCE_MS));
    ck_assert_int_eq(fakes[1].connections, 1);
}

TEST(a_request_fails_when_every_member_refuses)
{
    begin(REFUSES, REFUSES);
    ck_assert(!is_answered(PATIENCE_MS));
}

TEST(a_request_that_was_sent_is_never_sent_again)
{
    begin(ANSWERS, ANSWERS);
    ck_assert(is_answered(PATIENCE_MS));
    fakes[0].manner = HANGS_UP;
    ck_assert(!is_answered(PATIENCE_MS));
    ck_assert(is_answered(PATIENCE_MS));
    ck_assert(fakes[0].requests == 2 && fakes[1].requests == 1);
}

TEST(a_silent_member_is_left_for_the_next)
{
    begin(IS_SILENT, ANSWERS);
    ck_assert(!is_answered(50));
    ck_assert(is_answered(PATIENCE_MS));
}

TEST(a_proxy_in_the_environment_is_not_used)
{
    begin(ANSWERS, ANSWERS);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    setenv("http_proxy", fakes[1].url, true);
    ck_assert(is_answered(PATIENCE_MS));
    ck_assert_int_eq(fakes[1].connections, 0);
}
