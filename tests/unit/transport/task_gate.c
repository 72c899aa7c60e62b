#include "protocol/transport/task_gate.h"

#include "tests/unit/transport/rig.h"

#include <nng/nng.h>
#include <unistd.h>

enum {
    CHAIN_LENGTH = 200,
};

static nng_aio *step;
static nng_aio *waiter;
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
    if (steps_left-- > 0) {
        dispatch(step);
        usleep(1); /* time for any idle thread to take it */
    }
}

static int count_hand_overs(void)
{
    hand_overs = 0;
    steps_left = CHAIN_LENGTH;
    dispatch(step);
    nng_aio_wait(step);
    return hand_overs;
}

static void wait_for_a_step(void *context)
{
    (void)context;
    steps_left = 0;
    dispatch(step);
    nng_aio_wait(step);
}

TEST(callbacks_keep_to_one_thread_until_one_waits_for_another)
{
    ck_assert_int_eq(nng_aio_alloc(&step, on_step, NULL), 0);
    ck_assert_int_eq(nng_aio_alloc(&waiter, wait_for_a_step, NULL), 0);
    ck_assert_int_gt(count_hand_overs(), 0);
    task_gate_start();
    for (int round = 0; round < 2; round++) {
        RUN_UNTIL(count_hand_overs() == 0);
        dispatch(waiter);
        nng_aio_wait(waiter);
    }
}
