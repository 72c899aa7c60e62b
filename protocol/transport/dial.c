/* The thread that dials: it resolves the name, tries each address, and words the failure. */
#include "protocol/transport/dial.h"

#include "common/clock.h"
#include "protocol/transport/forks.h"
#include "protocol/transport/thread.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* For TCP to connect. nng gives the handshakes that follow two seconds. */
    DIAL_TIMEOUT_MS = 4000,
    NEVER_REDIAL_MS = INT32_MAX,
};

struct dial {
    struct address address;
    struct credentials credentials;
    enum channel channel;
    bool unanswered; /* TCP had no answer to the newest try */
    struct inbox inbox;
    struct dial_outcome outcome;
    struct fork_guard guard;
    atomic_uint pipe_id;  /* of the one connection */
    atomic_bool finished; /* the thread has written all that it will */
    atomic_int holders;   /* the thread and the link */
};

static void *destroy(void *context)
{
    struct dial *dial = context;
    fork_guard_end(&dial->guard);
    inbox_close(&dial->inbox);
    explicit_bzero(&dial->credentials, sizeof(dial->credentials));
    free(dial);
    return NULL;
}

static void on_pipe_added(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    (void)event;
    struct dial *dial = context;
    unsigned none = 0;
    if (!atomic_compare_exchange_strong(&dial->pipe_id, &none, pipe.id))
        nng_pipe_close(pipe);
}

static void on_pipe_removed(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    (void)event;
    struct dial *dial = context;
    inbox_post(&dial->inbox, INBOX_CLOSED, pipe);
}

static int connect_to(struct dial *dial, const struct address *ip)
{
    nng_tls_config *tls;
    int result = channel_tls(&dial->credentials, NNG_TLS_MODE_CLIENT, &tls);
    if (result != 0)
        return result;
    nng_dialer dialer = NNG_DIALER_INITIALIZER;
    int64_t overdue_us = clock_now().steady_us + DIAL_TIMEOUT_MS * MILLISECOND_US;
    result = nng_dialer_create(&dialer, dial->inbox.socket, channel_url(dial->channel, ip).text)
                 ?: nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, tls)
                 ?: nng_dialer_set_bool(dialer, NNG_OPT_TCP_NODELAY, true)
                 ?: nng_dialer_set_ms(dialer, NNG_OPT_TCP_CONNECT_TIMEOUT, DIAL_TIMEOUT_MS)
                 ?: nng_dialer_set_ms(dialer, NNG_OPT_RECONNMINT, NEVER_REDIAL_MS)
                 ?: nng_dialer_start(dialer, 0);
    dial->unanswered = result == NNG_ETIMEDOUT && clock_now().steady_us >= overdue_us;
    if (result != 0)
        nng_dialer_close(dialer);
    nng_tls_config_free(tls);
    return result;
}

static bool is_tls_failure(int result)
{
    return result == NNG_ECRYPTO || result == NNG_EPEERAUTH;
}

static bool is_broken_off(int result)
{
    return result == NNG_ECLOSED || result == NNG_ECONNSHUT || result == NNG_ECONNRESET;
}

/* nng would try only the first address of a name, and `localhost` often has two. */
static int connect_to_any(struct dial *dial, const struct addrinfo *candidates)
{
    int result = NNG_EADDRINVAL;
    for (const struct addrinfo *each = candidates; each && dial->holders > 1;
         each = each->ai_next) {
        struct address ip = {.port = dial->address.port};
        getnameinfo(each->ai_addr, each->ai_addrlen, ip.host, sizeof(ip.host), NULL, 0,
                    NI_NUMERICHOST);
        result = connect_to(dial, &ip);
        /* A coordinator that dies in the handshake looks like a wrong token, but only once. */
        if (is_tls_failure(result))
            result = connect_to(dial, &ip);
        if (result == 0 || is_tls_failure(result))
            break;
    }
    return result;
}

/* An IPv4 address is given as such, even if it came in its mapped form. */
static int note_end(const struct dial *dial, const char *option, char text[static INET6_ADDRSTRLEN])
{
    nng_sockaddr name;
    if (nng_pipe_get_addr((nng_pipe){dial->pipe_id}, option, &name) != 0)
        return NNG_ECONNRESET;
    struct in6_addr ip;
    memcpy(&ip, name.s_in6.sa_addr, sizeof(ip));
    if (name.s_family == NNG_AF_INET)
        inet_ntop(AF_INET, &name.s_in.sa_addr, text, INET6_ADDRSTRLEN);
    else if (IN6_IS_ADDR_V4MAPPED(&ip))
        inet_ntop(AF_INET, &ip.s6_addr32[3], text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, &ip, text, INET6_ADDRSTRLEN);
    return 0;
}

static int establish(struct dial *dial, const struct addrinfo *candidates)
{
    int result = channel_open_dialling(dial->channel, &dial->inbox.socket)
                     ?: nng_pipe_notify(dial->inbox.socket, NNG_PIPE_EV_ADD_PRE, on_pipe_added, dial)
                     ?: nng_pipe_notify(dial->inbox.socket, NNG_PIPE_EV_REM_POST, on_pipe_removed, dial)
                     ?: inbox_receive(&dial->inbox)
                     ?: connect_to_any(dial, candidates);
    int descriptor;
    if (result == 0 &&
        nng_pipe_get_int((nng_pipe){dial->pipe_id}, NNG_OPT_TCP_DESCRIPTOR, &descriptor) == 0)
        fork_guard_begin(&dial->guard, descriptor);
    return result ?: note_end(dial, NNG_OPT_LOCADDR, dial->outcome.ends.local) ?: note_end(dial, NNG_OPT_REMADDR, dial->outcome.ends.remote);
}

static void explain(struct dial *dial, int result)
{
    struct dial_outcome *outcome = &dial->outcome;
    struct address_text where = address_text(&dial->address);
    bool stalled = result == NNG_ETIMEDOUT && !dial->unanswered;
    if (stalled || is_tls_failure(result) || is_broken_off(result))
        outcome->failure = DIAL_HANDSHAKE_FAILED;
    else if (result == NNG_ECONNREFUSED)
        outcome->failure = DIAL_REFUSED;
    if (is_tls_failure(result))
        error_set(&outcome->why, ERROR_TOKEN,
                  "wrong token for %s, or that is not a coordinator: `gangway token` on the head "
                  "prints the right one",
                  where.text);
    else
        error_set(&outcome->why, ERROR_UNREACHABLE, "cannot reach the coordinator at %s (%s)",
                  where.text,
                  dial->unanswered ? "No answer"
                  : stalled ? "No answer, though its port is open: it may be frozen, overloaded or "
                              "out of file descriptors, which its log would say"
                            : nng_strerror(result));
}

static void *run(void *context)
{
    struct dial *dial = context;
    struct addrinfo *candidates;
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(dial->address.host, NULL, &wanted, &candidates);
    if (result == 0) {
        result = establish(dial, candidates);
        freeaddrinfo(candidates);
        if (result != 0)
            explain(dial, result);
    } else {
        dial->outcome.failure = DIAL_UNRESOLVED;
        error_set(&dial->outcome.why, ERROR_UNREACHABLE, "cannot reach the coordinator at %s (%s)",
                  address_text(&dial->address).text, gai_strerror(result));
    }
    dial->outcome.connected = result == 0;
    dial->finished = true;
    inbox_wake(&dial->inbox);
    return --dial->holders == 0 ? destroy(dial) : NULL;
}

struct dial *dial_start(struct ev_loop *loop, ev_async *wake, const struct address *address,
                        const struct credentials *credentials, enum channel channel)
{
    struct dial *dial = malloc(sizeof(*dial));
    if (!dial)
        return NULL;
    *dial = (struct dial){
        .address = *address, .credentials = *credentials, .channel = channel, .holders = 2};
    inbox_init(&dial->inbox, loop, wake);
    if (thread_start_detached(run, dial))
        return dial;
    free(dial);
    return NULL;
}

const struct dial_outcome *dial_outcome(struct dial *dial)
{
    return dial->finished ? &dial->outcome : NULL;
}

struct inbox *dial_inbox(struct dial *dial)
{
    return &dial->inbox;
}

void dial_close(struct dial *dial)
{
    if (!dial)
        return;
    inbox_detach(&dial->inbox);
    /* Closing waits for nng's clean-up thread, which the loop must not. */
    if (--dial->holders == 0 && !thread_start_detached(destroy, dial))
        destroy(dial);
}
