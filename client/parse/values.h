/*
 * Values as users type them. Nothing in this folder does I/O, any text is safe to parse, and
 * `error` must not be NULL. `what` names the value in an error, as in "--timeout". Results live in
 * `arena`, which may be fallible only where that is said.
 */
#pragma once

#include "common/arena.h"
#include "common/labels.h"
#include "common/resources.h"

/* Decimal, whatever zeros lead. */
bool parse_integer(const char *text, const char *what, int64_t low, int64_t high, int64_t *value,
                   struct error *error);

/* 500ms, 30s, 5m, 2h, 3d, 1h30m, 90min, 01:30:00, 2-12:00:00, or bare seconds. */
bool parse_duration(const char *text, const char *what, int64_t *duration_ms, struct error *error);

/* The same, but neither zero nor a bare number, which mean other things to Slurm. */
bool parse_time_limit(const char *text, const char *what, int64_t *duration_ms,
                      struct error *error);

/* A number; for memory, bytes or K, M, G or T with an optional i and B. */
bool parse_amount(const char *resource, const char *text, int64_t *amount, struct error *error);

/* The same outside JSON, where a small size needs a unit: to Slurm it would be megabytes. */
bool parse_typed_amount(const char *resource, const char *text, int64_t *amount,
                        struct error *error);

/* The position among `names` of one given in any case, with - for _ if the user likes. */
bool parse_choice(const char *text, const char *what, const struct text_list *names, int *choice,
                  struct error *error);

/* 0-15,20, in the order given. */
bool parse_indices(const char *text, const char *what, struct arena *arena,
                   struct index_list *indices, struct error *error);

/* The same, of codes that a failure can have. */
bool parse_exit_codes(const char *text, const char *what, struct arena *arena,
                      struct index_list *codes, struct error *error);

/* USR1, sigusr1 or 10. */
bool parse_signal(const char *text, int *signal, struct error *error);

/* USR1@5m. */
bool parse_timed_signal(const char *text, const char *what, struct arena *arena, int *signal,
                        int64_t *before_ms, struct error *error);

/*
 * 0-199, 1,5,9-12 or 0-15:4, as a set of ranges (protocol/arrays.h). Unless `limit` is NULL, %8 may
 * follow. The arena may be fallible.
 */
bool parse_array(const char *text, const char *what, struct arena *arena, struct index_list *ranges,
                 uint32_t *limit, struct error *error);

/* CPU=2,GPU=0.5,memory=4G or a JSON object. The result is normalized, and may be empty. */
bool parse_resources(const char *text, struct arena *arena, struct resource_list *resources,
                     struct error *error);

/* The same, where an amount of zero means something. */
bool parse_resources_with_zeros(const char *text, struct arena *arena,
                                struct resource_list *resources, struct error *error);

/* K=V,K=V or a JSON object. */
bool parse_labels(const char *text, struct arena *arena, struct label_list *labels,
                  struct error *error);

/* NAME=ID,ID,... The arena may be fallible. */
bool parse_devices(const char *text, struct arena *arena, struct device_set *devices,
                   struct error *error);

/* KEY=V, KEY=!V, KEY=in(A,B) or KEY=!in(A,B). The arena may be fallible. */
bool parse_selector(const char *text, struct arena *arena, struct selector *selector,
                    struct error *error);

/* The one of `names` that `typed` is probably a slip for, or NULL. */
const char *nearest_name(const char *typed, const struct text_list *names);
