/* PMIx, for Open MPI. libpmix serves this node's ranks, and calls us for what spans nodes. */
#include "agent/mpi/server.h"
#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pmix.h>
#include <pmix_server.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static struct {
    bool tried;
    bool running;
    pmix_nspace_t space;
    struct sockaddr_in listener;
    int admitted[2]; /* a pipe, which holds the descriptors of connections from the door */
} server;

/*
 * libpmix listens on a port of its own, where any local user could pose as a rank, or stall it by
 * saying nothing; and it has no way to be handed a connection. So this stands in for the C
 * library's function. A connection to that port is closed unread, and only rings for the next one
 * that came through the door.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int accept(int listener, __SOCKADDR_ARG address,
                                                  socklen_t *size)
{
    int connection = accept4(listener, address, size, SOCK_CLOEXEC);
    if (connection >= 0)
        close(connection);
    return read(server.admitted[0], &connection, sizeof(connection)) > 0 ? connection : -1;
}

static pmix_status_t on_connected(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    server_lock();
    exchange_join(process->rank);
    server_unlock();
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *process, void *object, pmix_op_cbfunc_t done,
                                  void *context)
{
    (void)object, (void)done, (void)context;
    tell_agent((struct mpi_news){MPI_NEWS_FINALIZED, .rank = process->rank});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *process, void *object, int code, const char *text,
                              pmix_proc_t *targets, size_t count, pmix_op_cbfunc_t done,
                              void *context)
{
    (void)object, (void)text, (void)targets, (void)count;
    tell_agent((struct mpi_news){MPI_NEWS_ABORTED, .rank = process->rank, .code = code});
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

static bool is_ours(const pmix_proc_t *process)
{
    return strcmp(process->nspace, server.space) == 0;
}

static void tell_left(const pmix_proc_t *process)
{
    if (is_ours(process))
        tell_agent((struct mpi_news){MPI_NEWS_LEFT, .rank = process->rank});
}

/* Only for ranks that have not finalized. Those that were lost at the same time are in `info`. */
static void on_lost(size_t handler, pmix_status_t status, const pmix_proc_t *process,
                    pmix_info_t *info, size_t info_count, pmix_info_t *results, size_t result_count,
                    pmix_event_notification_cbfunc_fn_t done, void *context)
{
    (void)handler, (void)status, (void)results, (void)result_count;
    tell_left(process);
    for (size_t i = 0; i < info_count; i++)
        if (PMIX_CHECK_KEY(&info[i], PMIX_PROCID) && info[i].value.data.proc->rank != process->rank)
            tell_left(info[i].value.data.proc);
    if (done)
        done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

struct callback {
    pmix_modex_cbfunc_t done;
    void *context;
};

static struct callback *new_callback(pmix_modex_cbfunc_t done, void *context)
{
    struct callback *callback = NEW(struct callback);
    *callback = (struct callback){done, context};
    return callback;
}

static void on_exchanged(void *context, struct bytes data)
{
    struct callback *callback = context;
    char *copy = data.size ? memcpy(must_allocate(data.size, 1), data.data, data.size) : NULL;
    callback->done(PMIX_SUCCESS, copy, data.size, callback->context, free, copy);
    free(callback);
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static pmix_status_t on_fence(const pmix_proc_t *processes, size_t count, const pmix_info_t *info,
                              size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *context)
{
    (void)info, (void)info_count;
    bool all = false;
    for (size_t i = 0; i < count; i++) {
        bool wildcard = processes[i].rank == PMIX_RANK_WILDCARD;
        if (!is_ours(&processes[i]) || (!wildcard && processes[i].rank >= layout.node_of.count))
            return PMIX_ERR_NOT_SUPPORTED;
        all |= wildcard;
    }
    struct index_list ranks = {must_allocate(count + 1, sizeof(uint32_t)), 0};
    for (size_t i = 0; i < count && !all; i++)
        ranks.items[ranks.count++] = processes[i].rank;
    SORT(ranks, compare_ranks);
    server_lock();
    exchange_fence(DIALECT_PMIX, ranks, (struct bytes){(const uint8_t *)data, size}, on_exchanged,
                   new_callback(done, context));
    server_unlock();
    free(ranks.items);
    return PMIX_SUCCESS;
}

static pmix_status_t on_fetch(const pmix_proc_t *process, const pmix_info_t *info,
                              size_t info_count, pmix_modex_cbfunc_t done, void *context)
{
    (void)info, (void)info_count;
    if (!is_ours(process) || process->rank >= layout.node_of.count)
        return PMIX_ERR_NOT_FOUND;
    server_lock();
    exchange_fetch(process->rank, on_exchanged, new_callback(done, context));
    server_unlock();
    return PMIX_SUCCESS;
}

/* Only if this exists does libpmix remove the files that a rank registers, should the rank die. */
static pmix_status_t on_job_control(const pmix_proc_t *process, const pmix_proc_t *targets,
                                    size_t count, const pmix_info_t *directives,
                                    size_t directive_count, pmix_info_cbfunc_t done, void *context)
{
    (void)process, (void)targets, (void)count, (void)directives, (void)directive_count;
    (void)done, (void)context;
    return PMIX_ERR_NOT_SUPPORTED;
}

static void add(void *list, const char *key, const void *value, pmix_data_type_t type)
{
    if (PMIx_Info_list_add(list, key, value, type) != PMIX_SUCCESS)
        out_of_memory();
}

static void add_number(void *list, const char *key, uint32_t value)
{
    add(list, key, &value, PMIX_UINT32);
}

/* Frees the list. The array is for PMIX_DATA_ARRAY_DESTRUCT. */
static pmix_data_array_t to_array(void *list)
{
    pmix_data_array_t array;
    if (PMIx_Info_list_convert(list, &array) != PMIX_SUCCESS)
        out_of_memory();
    PMIx_Info_list_release(list);
    return array;
}

static void add_rank(void *job, uint32_t rank)
{
    void *list = PMIx_Info_list_start();
    uint32_t node = layout.node_of.items[rank];
    uint16_t local_number = (uint16_t)layout.local_number.items[rank];
    add(list, PMIX_RANK, &rank, PMIX_PROC_RANK);
    add(list, PMIX_GLOBAL_RANK, &rank, PMIX_PROC_RANK);
    add(list, PMIX_APP_RANK, &rank, PMIX_PROC_RANK);
    add(list, PMIX_LOCAL_RANK, &local_number, PMIX_UINT16);
    add(list, PMIX_NODE_RANK, &local_number, PMIX_UINT16);
    add(list, PMIX_HOSTNAME, mpi_host_name(layout.nodes.items[node]).text, PMIX_STRING);
    add_number(list, PMIX_NODEID, node);
    add_number(list, PMIX_APPNUM, 0);
    pmix_data_array_t array = to_array(list);
    add(job, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
    PMIX_DATA_ARRAY_DESTRUCT(&array);
}

static void print_host(FILE *out, uint32_t node)
{
    fprintf(out, "%s%s", node ? "," : "", mpi_host_name(layout.nodes.items[node]).text);
}

static void print_ranks(FILE *out, uint32_t node)
{
    fputs(node ? ";" : "", out);
    EACH (rank, layout.ranks_on[node])
        fprintf(out, "%s%u", rank == layout.ranks_on[node].items ? "" : ",", *rank);
}

/* From these two maps libpmix works out each rank's local peers. */
static void add_map(void *job, const char *key, void (*print)(FILE *out, uint32_t node))
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        out_of_memory();
    for (uint32_t node = 0; node < layout.nodes.count; node++)
        print(out, node);
    fclose(out);
    add(job, key, text, PMIX_STRING);
    free(text);
}

static bool succeeded(pmix_status_t status, const char *what)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return true;
    give_up("libpmix cannot %s: %s", what, PMIx_Error_string(status));
    return false;
}

static pmix_proc_t process_of(uint32_t rank)
{
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, server.space, rank);
    return process;
}

static bool register_ranks(void)
{
    static const char *const sizes[] = {PMIX_UNIV_SIZE, PMIX_JOB_SIZE, PMIX_MAX_PROCS};
    const struct index_list *local = &layout.ranks_on[layout.here];
    void *job = PMIx_Info_list_start();
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        add_number(job, sizes[i], layout.node_of.count);
    add_number(job, PMIX_JOB_NUM_APPS, 1);
    add_number(job, PMIX_NUM_NODES, layout.nodes.count);
    add_number(job, PMIX_LOCAL_SIZE, local->count);
    add(job, PMIX_JOBID, server.space, PMIX_STRING);
    add(job, PMIX_TMPDIR, orders.folder, PMIX_STRING);
    add(job, PMIX_NSDIR, orders.folder, PMIX_STRING);
    add(job, PMIX_TDIR_RMCLEAN, &(bool){true}, PMIX_BOOL);
    add_map(job, PMIX_NODE_MAP, print_host);
    add_map(job, PMIX_PROC_MAP, print_ranks);
    for (uint32_t rank = 0; rank < layout.node_of.count; rank++)
        add_rank(job, rank);
    pmix_data_array_t info = to_array(job);
    bool done = succeeded(PMIx_server_register_nspace(server.space, (int)local->count, info.array,
                                                      info.size, NULL, NULL),
                          "register the job");
    PMIX_DATA_ARRAY_DESTRUCT(&info);
    for (uint32_t i = 0; done && i < local->count; i++) {
        pmix_proc_t process = process_of(local->items[i]);
        done =
            succeeded(PMIx_server_register_client(&process, geteuid(), getegid(), NULL, NULL, NULL),
                      "register a rank");
    }
    return done;
}

/* Its address is like "NAME.0;tcp4://127.0.0.1:PORT". */
static bool find_listener(void)
{
    pmix_proc_t process = process_of(layout.ranks_on[layout.here].items[0]);
    char **variables = NULL;
    if (!succeeded(PMIx_server_setup_fork(&process, &variables), "give its address"))
        return false;
    server.listener =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (char **variable = variables; *variable; free(*variable++))
        if (text_starts_with(*variable, "PMIX_SERVER_URI"))
            server.listener.sin_port =
                htons((uint16_t)strtol(strrchr(*variable, ':') + 1, NULL, 10));
    free(variables);
    return true;
}

static bool watch_connections(void)
{
    pmix_status_t handler = PMIx_Register_event_handler(&(pmix_status_t){PMIX_ERR_LOST_CONNECTION},
                                                        1, NULL, 0, on_lost, NULL, NULL);
    return handler >= 0 || succeeded(handler, "watch the ranks' connections");
}

static bool start(void)
{
    static pmix_server_module_t module = {.client_connected = on_connected,
                                          .client_finalized = on_finalized,
                                          .abort = on_abort,
                                          .fence_nb = on_fence,
                                          .direct_modex = on_fetch,
                                          .job_control = on_job_control};
    PMIX_LOAD_NSPACE(server.space,
                     mpi_namespace(orders.job, orders.attempt, orders.first_rank).text);
    if (pipe2(server.admitted, O_CLOEXEC | O_NONBLOCK) != 0) {
        give_up("cannot make a pipe for MPI: %m");
        return false;
    }
    void *list = PMIx_Info_list_start();
    add(list, PMIX_SERVER_NSPACE, MPI_SERVER_NAME, PMIX_STRING);
    add(list, PMIX_SERVER_RANK, &(pmix_rank_t){0}, PMIX_PROC_RANK);
    add(list, PMIX_HOSTNAME, mpi_host_name(orders.node).text, PMIX_STRING);
    add_number(list, PMIX_NODEID, layout.here);
    add(list, PMIX_SERVER_TMPDIR, orders.folder, PMIX_STRING);
    add(list, PMIX_SYSTEM_TMPDIR, orders.folder, PMIX_STRING);
    add(list, PMIX_TCP_DISABLE_IPV6, &(bool){true}, PMIX_BOOL);
    pmix_data_array_t info = to_array(list);
    bool started = succeeded(PMIx_server_init(&module, info.array, info.size), "start");
    PMIX_DATA_ARRAY_DESTRUCT(&info);
    return started && watch_connections() && register_ranks() && find_listener();
}

static bool is_running(void)
{
    if (!server.tried)
        server.running = start();
    server.tried = true;
    return server.running;
}

/* The agent may itself have been started by a launcher that speaks PMIx. */
void pmix_server_prepare(void)
{
    for (char **variable = environ; *variable;) {
        char *name = strndup(*variable, strcspn(*variable, "="));
        bool removed = name && text_starts_with(name, "PMIX_") && getenv(name) && !unsetenv(name);
        variable = removed ? environ : variable + 1;
        free(name);
    }
    setenv("PMIX_MCA_gds", "hash", 1);
    setenv("PMIX_MCA_psec", "native", 1);
    setenv("PMIX_MCA_pcompress_base_silence_warning", "1", 1);
    /* Or a lost connection would be reported a second late. */
    setenv("PMIX_MCA_pmix_event_caching_window", "0", 1);
    /* libpmix surveys the machine, which takes long with GPUs. The ranks make their own survey. */
    setenv("HWLOC_SYNTHETIC", "pu:1", 1);
    setenv("HWLOC_PLUGINS_PATH", "", 1);
}

/* A connection that cannot be served stays open: Open MPI 5 would take its end for "run alone". */
void pmix_server_admit(int connection)
{
    if (!is_running())
        return;
    server_unlock();
    int bell = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bell < 0 || write(server.admitted[1], &connection, sizeof(connection)) < 0 ||
        connect(bell, (struct sockaddr *)&server.listener, sizeof(server.listener)) != 0)
        give_up("cannot pass a rank's connection to libpmix: %m");
    if (bell >= 0)
        close(bell);
    server_lock();
}

static void on_looked_up(pmix_status_t status, char *data, size_t size, void *node_of_rank)
{
    if (!succeeded(status, "give a rank's data to another node"))
        return;
    server_lock();
    exchange_offer((uint32_t)((uint32_t *)node_of_rank - layout.node_of.items),
                   (struct bytes){(const uint8_t *)data, size});
    server_unlock();
}

void pmix_server_look_up(uint32_t rank)
{
    if (!is_running())
        return;
    pmix_proc_t process = process_of(rank);
    succeeded(PMIx_server_dmodex_request(&process, on_looked_up, &layout.node_of.items[rank]),
              "look for a rank's data");
}

void pmix_server_finish(void)
{
    if (server.running)
        PMIx_server_finalize();
}
