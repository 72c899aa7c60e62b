/* Starting supervisors in a burst. They get no board, so each exits as soon as it has begun. */
#include "agent/shell/starter.h"
#include "agent/supervisor/board.h"
#include "tests/unit/agent/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct starter starter;

/* Also checks that the supervisor is our child, and that nothing else has kept its socket. */
static void start_one(void)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    pid_t pid;
    ck_assert(starter_start(&starter, &ends[1], 1, &pid, NULL));
    close(ends[1]);
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_int_eq(WEXITSTATUS(status), EXIT_FAILURE);
    ck_assert_int_eq(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
}

/* The loop does not run, so no lull ends the burst. */
static pid_t start_burst(void)
{
    while (!starter_owns(&starter, starter.spawner.pid))
        start_one();
    return starter.spawner.pid;
}

static void set_up(void)
{
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    struct handed_program program = {SUPERVISOR_PROGRAM,
                                     (uint32_t)open(SUPERVISOR_FILE, O_RDONLY | O_CLOEXEC), ""};
    programs_take_back(&(struct handed_program_list){&program, 1});
    ck_assert(starter_init(&starter, ev_default_loop(0), NULL));
}

TEST(a_spawner_is_there_only_during_a_burst)
{
    set_up();
    start_one();
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    pid_t spawner = start_burst();
    while (kill(spawner, 0) == 0)
        ev_run(starter.loop, EVRUN_ONCE);
    ck_assert(!starter_owns(&starter, spawner));
}

TEST_REPEATED(a_burst_that_is_expected_has_a_spawner_from_its_first_start, 2)
{
    set_up();
    starter_expect(&starter, _i ? 32 : 2);
    start_one();
    ck_assert_int_eq(starter_owns(&starter, starter.spawner.pid), _i);
    starter_end(&starter);
}

TEST_REPEATED(a_supervisor_starts_though_the_spawner_is_frozen_or_dead, 2)
{
    set_up();
    pid_t spawner = start_burst();
    kill(spawner, _i ? SIGKILL : SIGSTOP);
    ck_assert_int_eq(waitid(P_PID, (id_t)spawner, &(siginfo_t){0}, WEXITED | WSTOPPED | WNOWAIT),
                     0);
    start_one();
    ck_assert(!starter_owns(&starter, spawner));
    ck_assert_int_eq(waitpid(spawner, NULL, 0), spawner);

    spawner = start_burst();
    starter_end(&starter);
    ck_assert_int_eq(kill(spawner, 0), -1);
}
