/* JSON as users write it, for the parsers of resource lists, labels and group files. */
#pragma once

#include "client/parse/span.h"
#include "common/arena.h"
#include "common/resources.h"

#include <jansson.h>

/* Whether the text sets out to be JSON, rather than a list such as A=1,B=2. */
bool is_document(struct span text);

/* The caller releases the result. An error names the line. */
json_t *document_load(struct span text, struct error *error);

/* For a document that loaded: the line of a key of its top object, or of the document itself. */
size_t document_key_line(struct span text, const char *key);

/* The line of an item of the array under that key, or, with NULL, of the top array. */
size_t document_item_line(struct span text, const char *key, size_t index);

/* The text from that item on, in which its own keys can be looked for. */
struct span document_item(struct span text, const char *key, size_t index);

/* An object of names and amounts, normalized. An amount is a number, or a text such as "4G". */
bool document_resources(json_t *object, struct arena *arena, struct resource_list *resources,
                        struct error *error);
