#include "tests/unit/transport/relay.h"

#include "protocol/transport/thread.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

enum {
    RECORD_HEADER_BYTES = 5,
};

static bool pass_bytes(int from, int to)
{
    uint8_t bytes[4096];
    ssize_t size = recv(from, bytes, sizeof(bytes), 0);
    return size > 0 && send(to, bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static bool pass_record(int from, int to, int flags)
{
    static uint8_t record[RECORD_HEADER_BYTES + UINT16_MAX];
    if (recv(from, record, RECORD_HEADER_BYTES, MSG_PEEK | MSG_WAITALL) != RECORD_HEADER_BYTES)
        return false;
    ssize_t size = RECORD_HEADER_BYTES + (record[3] << 8 | record[4]);
    return recv(from, record, (size_t)size, MSG_WAITALL) == size &&
           send(to, record, (size_t)size, MSG_NOSIGNAL | flags) == size;
}

static void relay_between(const struct relay *relay, int dialler, int server)
{
    struct pollfd ends[] = {{dialler, POLLIN, 0}, {server, POLLIN, 0}};
    for (int left = relay->records; left > 0 || !relay->hangs_up;) {
        if (poll(ends, left > 0 ? 2 : 1, -1) < 0)
            continue;
        if (ends[0].revents && !pass_bytes(dialler, server))
            return;
        if (left == 0 || !ends[1].revents)
            continue;
        /* The last record waits for the hang-up, so that they arrive together. */
        if (!pass_record(server, dialler, --left == 0 && relay->hangs_up ? MSG_MORE : 0))
            return;
    }
}

static void *run_relay(void *context)
{
    const struct relay *relay = context;
    struct sockaddr_in name = loopback(relay->server_port);
    for (int dialler; (dialler = accept(relay->listener, NULL, NULL)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&name, sizeof(name)) == 0)
            relay_between(relay, dialler, server);
        close(server);
        close(dialler);
    }
    return NULL;
}

void relay_start(struct relay *relay, const struct host *host)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr = {inet_addr(RELAY_HOST)}};
    relay->listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(relay->listener, (struct sockaddr *)&name, sizeof(name)) == 0 &&
              getsockname(relay->listener, (struct sockaddr *)&name, &(socklen_t){sizeof(name)}) ==
                  0 &&
              listen(relay->listener, 8) == 0);
    relay->port = ntohs(name.sin_port);
    relay->server_port = server_port(host->server);
    ck_assert(thread_start_detached(run_relay, relay));
}
