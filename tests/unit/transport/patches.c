/* What the patches in protocol/transport/nng mend, where nng's own calls show it best. */
#include "protocol/transport/runtime.h"
#include "tests/unit/transport/rig.h"

#include <nng/nng.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* How long a provider dawdles. Only a failure depends on it: nng must wait however long. */
    DAWDLE_MS = 100,
    PATIENCE_MS = 20000,
    CHAIN_LENGTH = 200,
};

static sem_t reached;
static atomic_bool provider_is_done;

static nng_aio *new_aio(void (*callback)(void *), void *context, nng_duration timeout_ms)
{
    ck_assert(runtime_start(NULL));
    nng_aio *aio;
    ck_assert_int_eq(nng_aio_alloc(&aio, callback, context), 0);
    nng_aio_set_timeout(aio, timeout_ms);
    return aio;
}

static int result_of(nng_aio *aio)
{
    nng_aio_wait(aio);
    return nng_aio_result(aio);
}

static void finish_other(void *other)
{
    provider_is_done = true;
    nng_aio_finish(other, 0);
}

TEST(stopping_waits_for_an_operation_that_cannot_be_cancelled)
{
    nng_aio *aio = new_aio(NULL, NULL, NNG_DURATION_INFINITE);
    nng_aio *provider = new_aio(finish_other, aio, NNG_DURATION_INFINITE);
    ck_assert(nng_aio_begin(aio));
    nng_sleep_aio(DAWDLE_MS, provider);
    nng_aio_stop(aio);
    ck_assert(provider_is_done);
    nng_aio_free(provider);
    nng_aio_free(aio);
}

static void cancel_slowly(nng_aio *aio, void *context, int result)
{
    (void)context;
    nng_aio_finish(aio, result);
    sem_post(&reached);
    nng_msleep(DAWDLE_MS);
    provider_is_done = true;
}

TEST(stopping_waits_for_a_timeout_that_is_under_way)
{
    sem_init(&reached, 0, 0);
    nng_aio *aio = new_aio(NULL, NULL, 1);
    ck_assert(nng_aio_begin(aio));
    nng_aio_defer(aio, cancel_slowly, NULL);
    sem_wait(&reached);
    nng_aio_stop(aio);
    ck_assert(provider_is_done);
    nng_aio_free(aio);
}

static const char *url_of(const char *scheme, int port)
{
    static char url[64];
    snprintf(url, sizeof(url), "%s://127.0.0.1:%d", scheme, port);
    return url;
}

/* It is left open, and stays within reach of the check for leaks. */
static nng_stream_listener *listener;

static int listen_with(const char *scheme)
{
    int port;
    ck_assert(runtime_start(NULL));
    ck_assert(nng_stream_listener_alloc(&listener, url_of(scheme, 0)) == 0 &&
              nng_stream_listener_listen(listener) == 0 &&
              nng_stream_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port) == 0);
    return port;
}

static nng_stream *dial_with(const char *scheme, int port, nng_aio *aio)
{
    nng_stream_dialer *dialer;
    ck_assert_int_eq(nng_stream_dialer_alloc(&dialer, url_of(scheme, port)), 0);
    nng_stream_dialer_dial(dialer, aio);
    ck_assert_int_eq(result_of(aio), 0);
    nng_stream_dialer_free(dialer);
    return nng_aio_get_output(aio, 0);
}

static int move_a_byte(void (*move)(nng_stream *, nng_aio *), nng_stream *stream, nng_aio *aio)
{
    static char byte;
    nng_aio_set_iov(aio, 1, &(nng_iov){&byte, 1});
    move(stream, aio);
    return result_of(aio);
}

TEST(a_websocket_that_has_ended_fails_every_later_operation)
{
    nng_aio *aio = new_aio(NULL, NULL, PATIENCE_MS);
    nng_stream *stream = dial_with("ws", listen_with("ws"), aio);
    nng_stream_close(stream);
    ck_assert_int_eq(move_a_byte(nng_stream_recv, stream, aio), NNG_ECLOSED);
    ck_assert_int_eq(move_a_byte(nng_stream_send, stream, aio), NNG_ECLOSED);
    nng_stream_free(stream);
    nng_aio_free(aio);
}

TEST(a_tls_send_times_out_on_a_peer_that_never_shakes_hands)
{
    nng_aio *aio = new_aio(NULL, NULL, PATIENCE_MS);
    nng_stream *stream = dial_with("tls+tcp", listen_with("tcp"), aio);
    nng_aio_set_timeout(aio, DAWDLE_MS);
    ck_assert_int_eq(move_a_byte(nng_stream_send, stream, aio), NNG_ETIMEDOUT);
    nng_stream_free(stream);
    nng_aio_free(aio);
}

TEST(a_crowd_waits_in_the_backlog)
{
    struct sockaddr_in name = loopback((uint16_t)listen_with("tcp"));
    for (int i = 0; i < 500; i++) {
        int caller = socket(AF_INET, SOCK_STREAM, 0);
        struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
        setsockopt(caller, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
        ck_assert_int_eq(connect(caller, (struct sockaddr *)&name, sizeof(name)), 0);
    }
}

TEST(a_dial_that_gets_no_answer_never_counts_as_connected)
{
    nng_aio *aio = new_aio(NULL, NULL, PATIENCE_MS);
    nng_stream_dialer *dialer;
    ck_assert_int_eq(nng_stream_dialer_alloc(&dialer, url_of("tcp", hold_deaf_port())), 0);
    ck_assert_int_eq(nng_stream_dialer_set_ms(dialer, NNG_OPT_TCP_CONNECT_TIMEOUT, 1), 0);
    for (int i = 0; i < 500; i++) {
        nng_stream_dialer_dial(dialer, aio);
        ck_assert_int_eq(result_of(aio), NNG_ETIMEDOUT);
    }
    nng_stream_dialer_free(dialer);
    nng_aio_free(aio);
}

static nng_aio *step;
static int steps_left;
static int hand_overs;

static void dispatch(nng_aio *aio)
{
    ck_assert(nng_aio_begin(aio));
    nng_aio_finish(aio, 0);
}

static void on_step(void *context)
{
    (void)context;
    static pid_t last;
    hand_overs += gettid() != last;
    last = gettid();
    if (steps_left-- == 0) {
        sem_post(&reached);
        return;
    }
    dispatch(step);
    usleep(1); /* time for any other thread to take it */
}

/* A thread that has only just started may take a step or two before it first sleeps. */
TEST(a_chain_of_callbacks_keeps_to_one_thread)
{
    sem_init(&reached, 0, 0);
    step = new_aio(on_step, NULL, NNG_DURATION_INFINITE);
    int chains = 0;
    do {
        ck_assert_int_lt(chains++, 20);
        hand_overs = 0;
        steps_left = CHAIN_LENGTH;
        dispatch(step);
        sem_wait(&reached);
    } while (hand_overs > 1);
    nng_aio_free(step);
}

static _Atomic pid_t last_runner;
static _Atomic int steps_helped;

static void on_helped_step(void *helper)
{
    last_runner = gettid();
    steps_helped += last_runner == *(pid_t *)helper;
    if (steps_left-- == 0)
        sem_post(&reached);
    else
        dispatch(step);
}

static void help_with_chain(int length)
{
    while (!nng_help_begin())
        sched_yield();
    steps_helped = 0;
    steps_left = length - 1;
    dispatch(step);
    nng_help_end();
    sem_wait(&reached);
}

TEST(a_helper_runs_a_short_chain_and_leaves_a_long_one)
{
    sem_init(&reached, 0, 0);
    pid_t helper = gettid();
    step = new_aio(on_helped_step, &helper, NNG_DURATION_INFINITE);
    help_with_chain(20);
    ck_assert_int_eq(steps_helped, 20);
    help_with_chain(1000);
    ck_assert_int_lt(steps_helped, 100);
    ck_assert_int_ne(last_runner, helper);
    nng_aio_free(step);
}

static void wait_for_a_step(void *context)
{
    (void)context;
    dispatch(step);
    nng_aio_wait(step);
    sem_post(&reached);
}

TEST(a_callback_can_wait_for_another)
{
    sem_init(&reached, 0, 0);
    step = new_aio(on_step, NULL, NNG_DURATION_INFINITE);
    nng_aio *waiter = new_aio(wait_for_a_step, NULL, NNG_DURATION_INFINITE);
    for (int round = 0; round < 100; round++) {
        steps_left = 0;
        dispatch(waiter);
        sem_wait(&reached);
        sem_wait(&reached);
        ck_assert_int_eq(steps_left, -1);
    }
    nng_aio_free(waiter);
    nng_aio_free(step);
}
