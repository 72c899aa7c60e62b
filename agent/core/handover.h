/*
 * What a core hands to the one that takes its place in a restart. The new core goes on as the old
 * one would after losing its connection: it joins under the same id, and sends its inventory.
 *
 * The two may be of different releases, so these structs change only as protocol/restart/handover.h
 * allows. All that the core must remember from one turn to the next belongs here, unless the end of
 * a session drops it anyway.
 */
#pragma once

#include "agent/core/agent.h"

/* clang-format off */
SCHEMA_STRUCT(handed_bundle, (STRUCT, terms, prepare_command), (ENUM, status, bundle_status));

SCHEMA_STRUCT(handed_lease,
    (STRUCT, terms, lease_command),
    (STRUCT, report, lease_report),
    (INT, started_us, ),
    (BOOL, has_process, ),
    (BOOL, stopping, ),
    (BOOL, forgotten, ),
    (BOOL, round_failed, ),
    (MAYBE_INT, unstarted_local_rank, )); /* set while its process waits to be started */

/* A round that has such leases. */
SCHEMA_STRUCT(handed_start,
    (STRUCT, command, start_command),
    (COUNT, local_size, MAX_BUNDLES),
    (TEXT, peer_gpus, MAX_MESSAGE_BYTES),
    (TEXT, interface, MAX_NAME_BYTES));

/*
 *     SOUND -> REPORTED -> SPARED or DRAINED -> `node resume` -> SOUND
 *
 * Only a SOUND one is watched. Ranks start only on a SOUND or SPARED one.
 */
SCHEMA_ENUM(gpu_condition,
    (GPU_SOUND, "sound"),
    (GPU_REPORTED, "reported"),
    (GPU_SPARED, "spared"),
    (GPU_DRAINED, "drained"));

SCHEMA_STRUCT(handed_gpu,
    (STRUCT, finding, gpu_finding),
    (ENUM, condition, gpu_condition),
    (BOOL, closed, ),
    (BOOL, returning, ),
    (MAYBE_INT, idle_unlisted_bytes, ),
    (INT, total_bytes, ));

SCHEMA_STRUCT(handed_health,
    (ENUM, check, check_result),
    (TEXT, check_failure, MAX_FINDING_BYTES),
    (LIST, gpus, handed_gpu));

SCHEMA_STRUCT(sent_signal, (ID, id, ), (COUNT, ranks, UINT32_MAX));

SCHEMA_STRUCT(handed_attempt,
    (ID, job, ),
    (COUNT, attempt, UINT32_MAX),
    (LIST, signals, sent_signal), /* oldest first */
    (LIST, notes, note));

SCHEMA_STRUCT(handed_core,
    (ID, node, ),
    (STRUCT, spec, node_spec),
    (STRUCT, identity, node_identity),
    (BOOL, seen_is_saved, ),
    (INT, session, ),
    (INT, contact_us, ),
    (BOOL, may_be_known, ),
    (BOOL, declared_dead, ),
    (STRUCT, health, handed_health),
    (LIST, bundles, handed_bundle),
    (LIST, leases, handed_lease),
    (LIST, starts, handed_start),
    (LIST, attempts, handed_attempt));
/* clang-format on */

/* False for a core that has yet to be ALIVE, or is leaving. */
bool agent_may_hand_over(const struct agent *agent, struct error *error);

/* Changes nothing. The result is valid until the core is next changed. */
struct handed_core agent_hand_over(struct agent *agent, struct arena *arena);

/*
 * As agent_new, with the spec and the identity of `handed`. It calls no callback. NULL if what was
 * handed over does not add up.
 */
struct agent *agent_take_over(const struct handed_core *handed, const struct agent_options *options,
                              const struct agent_io *io, struct error *error);
