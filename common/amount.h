/* An amount of a resource: an int64_t count of 0.0001, except that `memory` is whole bytes. */
#pragma once

#include "common/text.h"

#include <stdint.h>

#define RESOURCE_CPU "CPU"
#define RESOURCE_GPU "GPU"
#define RESOURCE_MEMORY "memory"

#define AMOUNT_ONE INT64_C(10000)

/* 64 TiB of memory. A sum over MAX_BUNDLES bundles or MAX_NODES nodes cannot overflow. */
#define MAX_AMOUNT (INT64_C(1) << 46)

/*
 * Rounds down, once binary floating-point error is absorbed: 0.57 is 0.57, and six of 1/6 fit in
 * one. Refuses what is negative, not a number, too large, or too small to count.
 */
bool amount_from_number(const char *resource, double number, int64_t *amount, struct error *error);
double amount_to_number(const char *resource, int64_t amount);

/* For people: 2, 0.57, 1.5G. */
struct short_text amount_text(const char *resource, int64_t amount);
