/* Requests and answers in the JSON of etcd's gateway. All of Gangway's keys are under one prefix.
 */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "coordinator/heads/etcd.h"

const char *etcd_request_path(const struct etcd_request *request);

/* For free(). */
char *etcd_request_json(const struct etcd_request *request);

/* Any bytes are safe to read. The answer is in `arena`. A failure names `url`. */
bool etcd_answer_read(const char *url, long status, struct bytes body, struct arena *arena,
                      struct etcd_answer *answer, struct error *error);
