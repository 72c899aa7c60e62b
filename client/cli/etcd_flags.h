/* The flags that make a head one of several, for `start` and `restart`. Bad input ends the command.
 */
#pragma once

#include "client/cli/command.h"
#include "protocol/etcd_settings.h"

extern const struct flag etcd_flags[];

bool etcd_flags_given(const struct invocation *invocation);

/* It also makes the flags' paths whole, so that they can be remembered. */
struct etcd_settings read_etcd_flags(struct invocation *invocation);
