/*
 * What the files of gangway-mpi share. One lock guards everything: the loop's thread holds it
 * except while it sleeps, and libpmix's thread takes it in each call that it makes to us.
 */
#pragma once

#include "agent/mpi/contract.h"
#include "protocol/client_messages.h"

/* server.c */
extern struct mpi_orders orders;
void server_lock(void);
void server_unlock(void);
void tell_agent(struct mpi_news news);
/* The agent then stops the ranks. Until it has, they are left waiting rather than answered. */
void give_up(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* layout.c: where the ranks run. Nodes are numbered from that of rank 0. It never changes. */
struct layout {
    struct text_list nodes;
    uint32_t here;
    struct index_list node_of;      /* by rank */
    struct index_list local_number; /* by rank: its place among those of its node */
    struct index_list *ranks_on;    /* by node */
};
extern struct layout layout;
/* False if the view is not of our attempt. */
bool layout_learn(const struct job_view *job);
bool is_local(uint32_t rank);

/* errands.c: calls to the coordinator, each repeated until it succeeds. */
typedef void errand_done(const struct payload *payload);
/* Called again, it takes the unfinished ones to the address that the orders now have. */
bool errands_start(struct error *error);
void errand_show_job(errand_done *done);
void errand_ask_first_node(const struct question *question, errand_done *done);

/* exchange.c: what the servers of all nodes do together. */
typedef void exchange_done(void *context, struct bytes data);
enum dialect {
    DIALECT_PMIX,
    DIALECT_PMI,
};
/* `look_up` is called when another node wants the data of a rank of this one. */
void exchange_start(void (*look_up)(uint32_t rank));
/* A rank of this node has begun MPI_Init; and it has been recognised. */
void exchange_greet(void);
void exchange_join(uint32_t rank);
/* Once all nodes of these ranks (none: all) have done the same, gives the data of all. */
void exchange_fence(enum dialect dialect, struct index_list ranks, struct bytes data,
                    exchange_done *done, void *context);
/* Has the node of that rank asked through its `look_up`, which it answers with the second. */
void exchange_fetch(uint32_t rank, exchange_done *done, void *context);
void exchange_offer(uint32_t rank, struct bytes data);

/* pmi_server.c and pmix_server.c. Each takes over a connection. */
void pmi_server_admit(int connection);
void pmix_server_admit(int connection);
/* Before any thread is started. */
void pmix_server_prepare(void);
void pmix_server_look_up(uint32_t rank);
/* Without the lock, once the ranks are gone. */
void pmi_server_finish(void);
void pmix_server_finish(void);
