/* Both ends are in this process, so the sanitizers watch the diallers as well as the server. */
#include "common/random.h"
#include "tests/unit/transport/rig.h"

#include <stdlib.h>

enum {
    CROWD = 12,
    LARGE_MESSAGE_BYTES = 200000,
};

/* With a reset or a hang-up, if it is a TCP connection. */
static void kill_connection(int descriptor, bool resets)
{
    struct sockaddr_in peer = {0};
    if (getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) != 0 ||
        peer.sin_family != AF_INET)
        return;
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    (void)!(resets ? connect(descriptor, &nowhere, sizeof(nowhere))
                   : shutdown(descriptor, SHUT_RDWR));
}

TEST(connections_killed_at_random_moments_leave_nothing_behind)
{
    static struct host host = {.echoes = true};
    static struct guest crowd[CROWD];
    static uint8_t data[LARGE_MESSAGE_BYTES];
    long wanted = strtol(getenv("KILLED_CONNECTIONS") ?: "300", NULL, 10);
    uint64_t random = 1;
    host_open(&host, "127.0.0.1", 0, DEFAULT_SWEEP_MS);
    int before = count_descriptors();
    for (long ended = -CROWD; ended < wanted;) {
        struct guest *guest = &crowd[random_between(&random, 0, CROWD - 1)];
        if (!guest->link || guest->downs) {
            ck_assert_msg(guest->why.code != ERROR_TOKEN, "%s", guest->why.message);
            link_close(guest->link);
            guest_open(guest, "127.0.0.1", server_port(host.server), TOKEN,
                       guest == crowd ? CHANNEL_EVENTS : CHANNEL_REQUESTS);
            ended++;
        }
        struct bytes bytes = {data, random_between(&random, 0, 50) ? 100 : sizeof(data)};
        if (guest == crowd)
            server_publish(host.server, CHANNEL_EVENTS, bytes);
        else
            link_send(guest->link, bytes);
        if (random_between(&random, 0, 1))
            kill_connection((int)random_between(&random, 0, before + 2 * CROWD),
                            random_between(&random, 0, 1));
        turn();
    }
    for (int i = 0; i < CROWD; i++)
        link_close(crowd[i].link);
    ck_assert_int_gt(host.requests, 0);
    RUN_UNTIL(count_descriptors() == before);
}
