/*
 * A head keeps each flag that it was started with until that flag is given again. They are in the
 * file `settings` of the coordinator's folder, as words that each end with a zero byte.
 */
#pragma once

#include "client/cli/command.h"

/* Adds the remembered flags to those that were given, and says which they are. */
void recall_head_flags(struct invocation *invocation, const char *folder);

/* For `restart`: the flags for etcd that were given replace all of the remembered ones. */
bool remember_etcd_flags(struct invocation *invocation, const char *folder, struct error *error);

bool remember_head_flags(struct invocation *invocation, const char *folder, struct error *error);
