/*
 * The room that one rank's kept output takes on its node, as its supervisor and the agent agree on
 * it. Before it begins a file, the supervisor raises `wanted` and `asked`. The agent makes
 * room, and sets `allowed` and `answered`. It may lower `allowed` at any time, and the supervisor
 * then deletes the oldest of the middle of the output.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct output_account {
    /* From the supervisor. */
    _Atomic int64_t kept;   /* bytes in its files now */
    _Atomic int64_t wanted; /* once the files that it is writing are full */
    atomic_bool cut;        /* some of the middle is gone */
    _Atomic uint32_t asked;

    /* From the agent. */
    _Atomic uint32_t answered;
    _Atomic int64_t allowed;
    _Atomic int64_t segment_bytes; /* for the next file */
};
