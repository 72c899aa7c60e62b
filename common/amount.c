#include "common/amount.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static bool is_memory(const char *resource)
{
    return strcmp(resource, RESOURCE_MEMORY) == 0;
}

bool amount_from_number(const char *resource, double number, int64_t *amount, struct error *error)
{
    if (isnan(number))
        return fail(error, ERROR_INVALID, "the amount of %s is not a number", resource);
    if (number < 0)
        return fail(error, ERROR_INVALID, "the amount of %s is negative (%g)", resource, number);

    double scaled = is_memory(resource) ? number : number * AMOUNT_ONE;
    scaled = floor(scaled * (1 + 4 * DBL_EPSILON) + 1e-9);
    if (scaled > (double)MAX_AMOUNT)
        return fail(error, ERROR_INVALID, "%s=%g is past the limit of %s", resource, number,
                    amount_text(resource, MAX_AMOUNT).text);
    if (scaled == 0 && number > 0)
        return fail(error, ERROR_INVALID, "%s=%g is below the smallest amount, %s", resource,
                    number, is_memory(resource) ? "1 byte" : "0.0001");
    *amount = (int64_t)scaled;
    return true;
}

double amount_to_number(const char *resource, int64_t amount)
{
    return is_memory(resource) ? (double)amount : (double)amount / AMOUNT_ONE;
}

/* `fraction` has `digits` decimal places, of which trailing zeros are not shown. */
static struct short_text decimal(int64_t whole, int fraction, int digits, const char *unit)
{
    struct short_text out;
    for (; fraction && fraction % 10 == 0; digits--)
        fraction /= 10;
    if (fraction)
        snprintf(out.text, sizeof(out.text), "%lld.%0*d%s", (long long)whole, digits, fraction,
                 unit);
    else
        snprintf(out.text, sizeof(out.text), "%lld%s", (long long)whole, unit);
    return out;
}

struct short_text amount_text(const char *resource, int64_t amount)
{
    if (!is_memory(resource))
        return decimal(amount / AMOUNT_ONE, (int)(amount % AMOUNT_ONE), 4, "");

    static const char *const units[] = {"", "K", "M", "G", "T"};
    int power = 0;
    while (power < 4 && amount >> (10 * (power + 1)) > 0)
        power++;
    int64_t unit = INT64_C(1) << (10 * power);
    return decimal(amount / unit, (int)(amount % unit * 100 / unit), 2, units[power]);
}
