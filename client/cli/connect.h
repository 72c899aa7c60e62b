/* What `start` shares with `connect` and `token`: the saved token and address. */
#pragma once

#include "client/cli/command.h"
#include "client/home.h"

/* As home_find_token, but where none is given or saved it makes one and saves it. */
struct token find_or_make_token(const char *stated_file, bool *is_new);

/*
 * `reached`, or the saved address where both lead to a head that runs here and `reached` is
 * loopback: other machines may share the home.
 */
struct address_list address_to_save(const struct address_list *reached, struct arena *arena);

/* Makes this the cluster that later commands talk to. */
bool save_cluster(const char *address, const struct token *token, struct error *error);

/* False if saving another cluster's `token` would replace that of a head that runs here. */
bool spares_heads_token(const struct token *token, struct arena *arena, struct error *error);
