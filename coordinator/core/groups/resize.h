/* Resizing a group. A resize that is refused changes nothing. */
#pragma once

#include "coordinator/core/state/state.h"

bool group_resize(struct coordinator *core, struct group *group, const struct resize_group *resize,
                  struct error *error);
