/* Bundles and group files, read into the specs that libgangway takes. See values.h. */
#pragma once

#include "client/include/gangway.h"
#include "client/parse/span.h"
#include "client/parse/values.h"

/* The same amounts, as libgangway takes them. */
const struct gangway_resource *public_resources(const struct resource_list *resources,
                                                struct arena *arena);

/* Sets the spec's bundles from arguments, each [COUNT:]LIST or a JSON array of objects. */
bool parse_bundles(const struct text_list *arguments, struct arena *arena,
                   struct gangway_group_spec *spec, struct error *error);

bool parse_strategy(const char *text, const char *what, struct gangway_policy *policy,
                    struct error *error);
bool parse_on_loss(const char *text, const char *what, struct gangway_policy *policy,
                   struct error *error);

/* A JSON array of bundles, or an object with "bundles". Sets only what the file states. */
bool parse_group_file(struct span text, struct arena *arena, struct gangway_group_spec *spec,
                      struct error *error);
