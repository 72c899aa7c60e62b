/* What a head tells of all the heads, and how a copy of the store travels. */
#pragma once

#include "common/bounds.h"
#include "protocol/schema.h"

enum {
    MAX_HEADS = 9,
    MAX_ADDRESS_BYTES = 271,
    BACKUP_PIECE_BYTES = 1 << 20,
};

/* clang-format off */
SCHEMA_ENUM(head_role, (HEAD_STANDBY, "standby"), (HEAD_LEADER, "leader"));

SCHEMA_STRUCT(head_view,
    (TEXT, address, MAX_ADDRESS_BYTES),
    (ENUM, role, head_role),
    (TEXT, trouble, MAX_SENTENCE_BYTES)); /* why it could not take over now, if that is so */

/* A head that is the only one has none of these fields. Each change is sent to every peer. */
SCHEMA_STRUCT(heads,
    (TEXT, self, MAX_ADDRESS_BYTES),      /* the sender, as `items` has it */
    (LIST, items, head_view),             /* of which at most one leads */
    (TEXT, trouble, MAX_SENTENCE_BYTES),  /* why nobody leads, or why the sender cannot serve */
    (BOOL, in_outage, ));                 /* it has been without etcd for longer than an election */

/* The caller chooses the id. Offset zero begins a copy, and any other is GONE without one. */
SCHEMA_STRUCT(read_backup, (ID, id, ), (INT, offset, ));

/* It is empty while the copy is being made, which each call takes a step further. */
SCHEMA_STRUCT(backup_piece, (INT, size, ), (BYTES, bytes, ));
/* clang-format on */
