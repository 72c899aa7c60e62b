/* A small world in plain numbers, and its answers by brute force. It shares no code with placement.
 */
#pragma once

#include "protocol/model.h"

enum {
    WORLD_HOSTS = 5,
    WORLD_BUNDLES = 6,
    WORLD_DEVICES = 3,
    TENTHS = 10, /* of a device */
};

struct toy_host {
    int cpus;
    int memory;
    int devices;
    int tenths[WORLD_DEVICES]; /* zero if closed */
    int rack;                  /* zero: no label */
    int zone;
    bool open;
    int survivors;
    int placed;
};

/* Zero is no selector; a negative one is negated. */
struct toy_bundle {
    int cpus;
    int memory;
    int tenths;
    int zone;
};

struct world {
    struct toy_host hosts[WORLD_HOSTS];
    int host_count;
    struct toy_bundle bundles[WORLD_BUNDLES];
    int bundle_count;
    enum strategy strategy;
    int rack; /* the group's selector */
    bool same_rack;
};

/* Survivors count in both. */
struct score {
    int hosts;
    int squares; /* of the bundles on each host */
};

struct verdict {
    bool exists;
    int fewest_hosts;
    struct score widest; /* the most hosts, and then the least squares */
};

struct verdict oracle_judge(struct world world);

/* Puts a bundle on a host and the devices in a bit mask. False, with no change, if it may not. */
bool oracle_put(struct world *world, int bundle, int host, unsigned devices);

struct score oracle_score(const struct world *world);
