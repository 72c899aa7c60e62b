/* A head that finds anything at all in etcd. */
#pragma once

#include "client/parse/span.h"

/*
 * The text is a series of a letter, a length byte and so many bytes: `t` for the term's value, `m`
 * for a head's record, `c` for the next chunk. Any other letter sends the answer so far, and `s`
 * lets a swap succeed too. After an even letter the next answer begins empty.
 */
void try_etcd_values(struct span text);
