#include "tests/unit/test.h"

#include <net/if.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 600, /* tests/run.sh leaves most suites only the time that others spare */
};

static SRunner *runner;

void test_register(const TTest *test, int repeats)
{
    static Suite *suite;
    static const char *suite_file;
    if (!runner)
        runner = srunner_create(NULL);
    if (!suite_file || strcmp(suite_file, test->file) != 0) {
        suite_file = test->file;
        suite = suite_create(basename(test->file));
        srunner_add_suite(runner, suite);
    }
    TCase *test_case = tcase_create(test->name);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_loop_test(test_case, test, 0, repeats);
    suite_add_tcase(suite, test_case);
}

void test_assert_contains(const char *text, const char *part, const char *file, int line)
{
    ck_assert_msg(text && strstr(text, part), "%s:%d: \"%s\" does not contain \"%s\"", file, line,
                  text ? text : "(null)", part);
}

/* As root the tests share no port, and no local socket's name, with whatever else runs. */
static void enter_own_network(void)
{
    if (unshare(CLONE_NEWNET) != 0)
        return;
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int any = socket(AF_INET, SOCK_DGRAM, 0);
    if (any < 0 || ioctl(any, SIOCSIFFLAGS, &loopback) != 0)
        abort();
    close(any);
}

int main(void)
{
    enter_own_network();
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
