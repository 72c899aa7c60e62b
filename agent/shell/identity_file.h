/* The file `identity` in a node folder. */
#pragma once

#include "agent/core/agent.h"

#define IDENTITY_FILE "identity"

/* A folder without one has an empty identity. */
bool identity_file_load(const char *folder, struct arena *arena, struct node_identity *identity,
                        struct error *error);

bool identity_file_save(const char *folder, const struct node_identity *identity, bool sync,
                        struct error *error);

/* Keeps hold of the file. Called again after the file was deleted, it puts it back. */
bool identity_file_keep(const char *folder, struct error *error);
