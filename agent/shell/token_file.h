/*
 * The node's own copy of the token, which ranks are pointed to. The home's would not do: it is
 * saved only once the node has joined, and a later `connect` to another cluster replaces it.
 */
#pragma once

#include "common/error.h"

/* No rank of this node may be running. */
bool token_file_save(const char *path, const char *token, struct error *error);
