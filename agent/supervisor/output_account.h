/*
 * The room that one rank's kept output takes on its node, as its supervisor and the agent agree on
 * it. The supervisor raises `wanted` and sets `asking`; the agent makes room, sets `allowed` and
 * clears `asking`. The agent may lower `allowed` at any time.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct output_account {
    _Atomic int64_t kept;   /* bytes in its files now */
    _Atomic int64_t wanted; /* once the files that it is writing are full */
    _Atomic int64_t allowed;
    atomic_bool asking;
};
