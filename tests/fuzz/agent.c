/* The agent's core, given welcomes, orders, verdicts and beacons that are wrong in any way. */
#include "tests/fuzz/script.h"

static void mislead_an_agent(void)
{
    script_tamper(TO_AGENT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    script_play((struct bytes){data, size}, mislead_an_agent, false);
    return 0;
}
