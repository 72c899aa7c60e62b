#include "protocol/transport/dial.h"

#include "protocol/credentials/credentials.h"
#include "protocol/transport/strays.h"
#include "protocol/transport/thread.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* For TCP to connect. nng gives the handshakes that follow two seconds. */
    DIAL_TIMEOUT_MS = 4000,
    NEVER_REDIAL_MS = INT32_MAX,
};

struct dial {
    struct address address;
    struct credentials credentials;
    enum channel channel;
    nng_dialer dialer;
    struct endpoint target; /* of the newest try */
    nng_aio *deadline;
    bool overdue; /* the deadline ended that */
    struct inbox inbox;
    struct dial_outcome outcome;
    struct stray_exemption exemption;
    struct endpoint stalled; /* where a handshake timed out, if one did */
    atomic_uint pipe_id;     /* of the one connection */
    atomic_bool finished;    /* the thread has written all that it will */
    atomic_int holders;      /* the thread and the link */
};

static void *destroy(void *context)
{
    struct dial *dial = context;
    strays_end_exemption(&dial->exemption);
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
    /* nng 1.5 may redial at once whatever it was told, and can hang if closed while it does. */
    if (dial->finished)
        nng_dialer_close(dial->dialer);
    inbox_post(&dial->inbox, ARRIVAL_CLOSED, pipe);
}

static void on_deadline(void *context)
{
    struct dial *dial = context;
    if (nng_aio_result(dial->deadline) != 0)
        return;
    dial->overdue = true;
    strays_give_up_connecting(dial->target);
}

static int start_dialer(struct dial *dial)
{
    int result = nng_aio_alloc(&dial->deadline, on_deadline, dial);
    if (result != 0)
        return result;
    dial->overdue = false;
    nng_sleep_aio(DIAL_TIMEOUT_MS, dial->deadline);
    result = nng_dialer_start(dial->dialer, 0);
    nng_aio_stop(dial->deadline);
    nng_aio_free(dial->deadline);
    return result;
}

static int connect_to(struct dial *dial, const struct address *ip)
{
    nng_tls_config *tls;
    int result = channel_tls(&dial->credentials, NNG_TLS_MODE_CLIENT, &tls);
    if (result != 0)
        return result;
    result = nng_dialer_create(&dial->dialer, dial->inbox.socket, channel_url(dial->channel, ip).text)
                 ?: nng_dialer_set_ptr(dial->dialer, NNG_OPT_TLS_CONFIG, tls)
                 ?: nng_dialer_set_bool(dial->dialer, NNG_OPT_TCP_NODELAY, true)
                 ?: nng_dialer_set_ms(dial->dialer, NNG_OPT_RECONNMINT, NEVER_REDIAL_MS)
                 ?: start_dialer(dial);
    if (result != 0)
        nng_dialer_close(dial->dialer);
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
        dial->target = endpoint_of_name(each->ai_addr);
        dial->target.port = htons(ip.port);
        result = connect_to(dial, &ip);
        /* A coordinator that dies in the handshake looks like a wrong token, but only once. */
        if (is_tls_failure(result))
            result = connect_to(dial, &ip);
        if (result == 0 || is_tls_failure(result))
            break;
        if (result == NNG_ETIMEDOUT || dial->overdue) {
            dial->stalled = dial->target;
            strays_shut_down(dial->stalled);
        }
    }
    return result;
}

static int note_ends(struct dial *dial)
{
    nng_pipe pipe = {dial->pipe_id};
    struct endpoint local;
    struct endpoint remote;
    if (!endpoint_of_pipe(pipe, NNG_OPT_LOCADDR, &local) ||
        !endpoint_of_pipe(pipe, NNG_OPT_REMADDR, &remote))
        return NNG_ECONNRESET;
    strays_exempt(&dial->exemption, local);
    struct link_ends *ends = &dial->outcome.ends;
    endpoint_ip_text(&local, ends->local, sizeof(ends->local));
    endpoint_ip_text(&remote, ends->remote, sizeof(ends->remote));
    return 0;
}

static int establish(struct dial *dial, const struct addrinfo *candidates)
{
    int result = channel_open_dialling(dial->channel, &dial->inbox.socket)
                     ?: nng_pipe_notify(dial->inbox.socket, NNG_PIPE_EV_ADD_PRE, on_pipe_added, dial)
                     ?: nng_pipe_notify(dial->inbox.socket, NNG_PIPE_EV_REM_POST, on_pipe_removed, dial)
                     ?: inbox_receive(&dial->inbox)
                     ?: connect_to_any(dial, candidates);
    return result ?: note_ends(dial);
}

static void explain(struct dial *dial, int result)
{
    struct dial_outcome *outcome = &dial->outcome;
    struct address_text where = address_text(&dial->address);
    /* nng may take a connection for made too early, and then its own timeout comes first. */
    bool unanswered = dial->overdue || result == NNG_ETIMEDOUT;
    if (result == NNG_ETIMEDOUT || is_tls_failure(result) ||
        (is_broken_off(result) && !dial->overdue))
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
                  where.text, unanswered ? "No answer" : nng_strerror(result));
}

static void *run(void *context)
{
    struct dial *dial = context;
    struct addrinfo *candidates;
    /* In the forms that nng will take: with only IPv6 here, 127.0.0.1 must be ::ffff:127.0.0.1. */
    struct addrinfo wanted = {.ai_flags = AI_ADDRCONFIG | AI_V4MAPPED, .ai_socktype = SOCK_STREAM};
    int result = getaddrinfo(dial->address.host, NULL, &wanted, &candidates);
    if (result == 0) {
        result = establish(dial, candidates);
        freeaddrinfo(candidates);
        if (result != 0)
            explain(dial, result);
    } else {
        dial->outcome.failure = DIAL_REFUSED;
        error_set(&dial->outcome.why, ERROR_UNREACHABLE, "cannot reach the coordinator at %s (%s)",
                  address_text(&dial->address).text, gai_strerror(result));
    }
    dial->outcome.connected = result == 0;
    dial->finished = true;
    inbox_wake(&dial->inbox);
    /* A handshake that was slow, rather than stalled, may have stalled since. */
    if (dial->stalled.port) {
        usleep(2 * STRAY_IDLE_MS * 1000);
        strays_shut_down(dial->stalled);
    }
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

bool dial_was_reset(const struct dial *dial)
{
    struct endpoint peer;
    return !endpoint_of_pipe((nng_pipe){dial->pipe_id}, NNG_OPT_REMADDR, &peer);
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
