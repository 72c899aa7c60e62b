#include "common/pipes.h"

#include <fcntl.h>

enum {
    FLOOD_BYTES = 4 << 20,
};

bool pipe_widen_for_flood(int descriptor, size_t size, uint64_t total)
{
    return total >= FLOOD_BYTES && total - size < FLOOD_BYTES &&
           (fcntl(descriptor, F_GETPIPE_SZ) >= WIDE_PIPE_BYTES ||
            fcntl(descriptor, F_SETPIPE_SZ, WIDE_PIPE_BYTES) > 0);
}
