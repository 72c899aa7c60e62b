/* How a head reaches etcd. It passes between releases, so it changes as restart/handover.h allows.
 */
#pragma once

#include "protocol/model.h"

/* clang-format off */
SCHEMA_STRUCT(etcd_settings,
    (TEXTS, urls, MAX_PATH_BYTES),  /* none for a head that is the only one */
    (TEXT, ca, MAX_PATH_BYTES),     /* files, by their whole paths */
    (TEXT, cert, MAX_PATH_BYTES),
    (TEXT, key, MAX_PATH_BYTES),
    (BOOL, replaces, ),             /* --etcd-replace */
    (BOOL, begins, ),               /* --etcd-begin, or the token is new */
    (BOOL, left, ));                /* --no-etcd: a store that was one of several may go on alone */
/* clang-format on */
