/* The dashboard's read-only key. It follows from the token, and the token cannot be had from it. */
#pragma once

#include <stdbool.h>

enum {
    DASHBOARD_KEY_DIGITS = 32,
};

struct dashboard_key {
    char text[DASHBOARD_KEY_DIGITS + 1];
};

struct dashboard_key dashboard_key_derive(const char *token);

/* Takes as long wherever the two differ. */
bool dashboard_key_matches(const struct dashboard_key *key, const char *given);
