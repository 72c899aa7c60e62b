/* Clusters and requests for placement's tests and benchmark, written as a user would type them. */
#pragma once

#include "common/memory.h"
#include "coordinator/placement/placement.h"

/* Everything that these functions return goes with it. */
struct cluster {
    struct fleet *fleet;
    VECTOR(struct host *) hosts;
    struct arena arena;
};

void cluster_open(struct cluster *cluster);
void cluster_close(struct cluster *cluster);

/* "CPU=2,GPU=0.5" */
struct resource_list *parse_resources(struct cluster *cluster, const char *text);

/* "rack=r1|r2,zone=!a" */
struct selector_list *parse_selectors(struct cluster *cluster, const char *text);

/* Named n0, n1 and so on. GPU and TPU have instances. Labels are "rack=r1,zone=a". */
struct host *add_host(struct cluster *cluster, const char *resources, const char *labels);
void add_hosts(struct cluster *cluster, uint32_t count, const char *resources, const char *labels);

/* Takes room on a host, as another group would. */
struct index_list use_host(struct cluster *cluster, struct host *host, const char *resources);

/* Bundles are "8:CPU=1,GPU=1 CPU=4@rack=r1": a count, resources, selectors. */
struct placement_request make_request(struct cluster *cluster, enum strategy strategy,
                                      const char *bundles);

/* Takes room on a host for a bundle of the request's own group. */
void add_survivor(struct cluster *cluster, struct placement_request *request, struct host *host,
                  const char *resources);

/* The group that would make this request. */
struct group_spec spec_of(struct cluster *cluster, const struct placement_request *request);

/* Counts a PACK group of these bundles as live, without giving it room. */
void add_to_mix(struct cluster *cluster, const char *bundles);

/* Takes what was found. False if a ledger refuses it. */
bool take_spots(struct cluster *cluster, const struct placement_request *request,
                const struct spot *spots);
void give_spots(struct cluster *cluster, const struct placement_request *request,
                const struct spot *spots);

/* "n0/0+1 n1": each bundle's host and devices. */
const char *spots_text(struct cluster *cluster, const struct placement_request *request,
                       const struct spot *spots);

/* Places and takes, and says where; or "none" or "gave up". */
const char *place_request(struct cluster *cluster, const struct placement_request *request);
const char *place(struct cluster *cluster, enum strategy strategy, const char *bundles);

uint32_t count_hosts(const struct cluster *cluster, const struct placement_request *request,
                     const struct spot *spots);
