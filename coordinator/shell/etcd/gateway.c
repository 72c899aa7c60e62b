/* libcurl says which sockets and times to watch, and the loop tells it when one is ready. */
#include "coordinator/shell/etcd/gateway.h"

#include "common/clock.h"
#include "common/memory.h"
#include "coordinator/shell/etcd/curl_library.h"
#include "protocol/codec.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_ANSWER_BYTES = 256 << 20,
    KEPT_CONNECTIONS = 16,
};

struct gateway {
    struct ev_loop *loop;
    const struct etcd_settings *settings;
    CURLM *transfers;
    ev_timer due;
    uint32_t member; /* the one in use */
};

struct post {
    struct gateway *gateway;
    const char *path;
    char *body;
    int64_t deadline_us;
    gateway_done *done;
    void *context;
    uint32_t member;
    uint32_t tries;
    bool sent;
    CURL *transfer;
    struct buffer answer;
    char cause[CURL_ERROR_SIZE];
};

static size_t take_bytes(char *data, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    bool taken = buffer_bytes(answer).size < MOST_ANSWER_BYTES &&
                 buffer_append(answer, (struct bytes){(uint8_t *)data, size * count});
    return taken ? size * count : 0;
}

/* libcurl would send it again by itself if a kept connection ended without an answer. */
static int send_once(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct post *post = context;
    bool again = post->sent;
    post->sent = true;
    return again ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void use_tls(CURL *transfer, const struct etcd_settings *settings)
{
    if (*settings->ca) {
        curl.easy_setopt(transfer, CURLOPT_CAINFO, settings->ca);
        curl.easy_setopt(transfer, CURLOPT_CAPATH, NULL);
    }
    if (*settings->cert) {
        curl.easy_setopt(transfer, CURLOPT_SSLCERT, settings->cert);
        curl.easy_setopt(transfer, CURLOPT_SSLKEY, settings->key);
    }
}

static void begin(struct post *post)
{
    /* A member that has no leader then says so at once, and libcurl does not ask before it sends.
     */
    static struct curl_slist HEADERS[] = {{"Content-Type: application/json", &HEADERS[1]},
                                          {"Grpc-Metadata-Hasleader: true", &HEADERS[2]},
                                          {"Expect:", NULL}};
    struct gateway *gateway = post->gateway;
    post->member = gateway->member;
    post->tries++;
    *post->cause = '\0';
    char url[MAX_PATH_BYTES];
    snprintf(url, sizeof(url), "%s%s", gateway->settings->urls.items[post->member], post->path);
    long left_ms = MAX((post->deadline_us - clock_now().steady_us) / MILLISECOND_US, 1);

    CURL *transfer = post->transfer = curl.easy_init();
    if (!transfer || curl.easy_setopt(transfer, CURLOPT_URL, url) ||
        curl.easy_setopt(transfer, CURLOPT_PROXY, ""))
        out_of_memory();
    curl.easy_setopt(transfer, CURLOPT_PRIVATE, post);
    curl.easy_setopt(transfer, CURLOPT_POSTFIELDS, post->body);
    curl.easy_setopt(transfer, CURLOPT_HTTPHEADER, HEADERS);
    curl.easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl.easy_setopt(transfer, CURLOPT_PREREQFUNCTION, send_once);
    curl.easy_setopt(transfer, CURLOPT_PREREQDATA, post);
    curl.easy_setopt(transfer, CURLOPT_WRITEFUNCTION, take_bytes);
    curl.easy_setopt(transfer, CURLOPT_WRITEDATA, &post->answer);
    curl.easy_setopt(transfer, CURLOPT_ERRORBUFFER, post->cause);
    curl.easy_setopt(transfer, CURLOPT_TIMEOUT_MS, left_ms);
    curl.easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl.easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L); /* never wait for a look-up that hangs */
#endif
    use_tls(transfer, gateway->settings);
    if (curl.multi_add_handle(gateway->transfers, transfer))
        out_of_memory();
}

/* libcurl's own words for the first two hold a time, which would make each failure news. */
static const char *cause_of(const struct post *post, CURLcode result)
{
    if (result == CURLE_OPERATION_TIMEDOUT || result == CURLE_COULDNT_CONNECT || !*post->cause)
        return curl.easy_strerror(result);
    return result == CURLE_ABORTED_BY_CALLBACK ? "it closed the connection" : post->cause;
}

static void end(struct post *post, CURLcode result)
{
    struct gateway *gateway = post->gateway;
    const struct text_list *urls = &gateway->settings->urls;
    long status = 0;
    curl.easy_getinfo(post->transfer, CURLINFO_RESPONSE_CODE, &status);
    curl.multi_remove_handle(gateway->transfers, post->transfer);
    curl.easy_cleanup(post->transfer);
    if ((result || status >= 500 || status == 404) && gateway->member == post->member)
        gateway->member = (post->member + 1) % urls->count;
    if (result && result != CURLE_OPERATION_TIMEDOUT && !post->sent && post->tries < urls->count) {
        begin(post);
        return;
    }

    struct error failure;
    if (result)
        error_set(&failure, ERROR_UNAVAILABLE, "%s does not answer (%s)", urls->items[post->member],
                  cause_of(post, result));
    post->done(post->context, urls->items[post->member], status, buffer_bytes(&post->answer),
               result ? &failure : NULL);
    buffer_free(&post->answer);
    free(post->body);
    free(post);
}

static void advance(struct gateway *gateway, curl_socket_t socket, int events)
{
    int count;
    curl.multi_socket_action(gateway->transfers, socket, events, &count);
    for (CURLMsg *news; (news = curl.multi_info_read(gateway->transfers, &count));) {
        struct post *post;
        curl.easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &post);
        end(post, news->data.result);
    }
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    advance(watcher->data, watcher->fd,
            (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_due(struct ev_loop *loop, ev_timer *due, int events)
{
    (void)loop, (void)events;
    advance(CONTAINER_OF(due, struct gateway, due), CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *transfer, curl_socket_t socket, int wanted, void *context, void *kept)
{
    (void)transfer;
    struct gateway *gateway = context;
    ev_io *watcher = kept;
    if (watcher)
        ev_io_stop(gateway->loop, watcher);
    if (wanted == CURL_POLL_REMOVE) {
        free(watcher);
        return 0;
    }
    if (!watcher)
        curl.multi_assign(gateway->transfers, socket, watcher = NEW(ev_io));
    ev_io_init(watcher, on_ready, socket,
               (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
    watcher->data = gateway;
    ev_io_start(gateway->loop, watcher);
    return 0;
}

static int watch_time(CURLM *transfers, long after_ms, void *context)
{
    (void)transfers;
    struct gateway *gateway = context;
    ev_timer_stop(gateway->loop, &gateway->due);
    ev_timer_set(&gateway->due, (double)after_ms / 1000, 0);
    if (after_ms >= 0)
        ev_timer_start(gateway->loop, &gateway->due);
    return 0;
}

struct gateway *gateway_open(struct ev_loop *loop, const struct etcd_settings *settings,
                             struct error *error)
{
    if (!curl_library_load(error))
        return NULL;
    struct gateway *gateway = NEW(struct gateway);
    *gateway = (struct gateway){loop, settings, .transfers = curl.multi_init()};
    if (!gateway->transfers)
        out_of_memory();
    ev_init(&gateway->due, on_due);
    curl.multi_setopt(gateway->transfers, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl.multi_setopt(gateway->transfers, CURLMOPT_SOCKETDATA, gateway);
    curl.multi_setopt(gateway->transfers, CURLMOPT_TIMERFUNCTION, watch_time);
    curl.multi_setopt(gateway->transfers, CURLMOPT_TIMERDATA, gateway);
    curl.multi_setopt(gateway->transfers, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    return gateway;
}

void gateway_post(struct gateway *gateway, const char *path, char *body, int64_t timeout_ms,
                  gateway_done *done, void *context)
{
    struct post *post = NEW(struct post);
    *post = (struct post){gateway, path,
                          body,    clock_now().steady_us + timeout_ms * MILLISECOND_US,
                          done,    .context = context};
    begin(post);
}
