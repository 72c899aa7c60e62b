#define SCHEMA_TABLES
#include "protocol/restart/request.h"

#include "protocol/codec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_FILE "restart.socket"

enum {
    MAX_PACKET_BYTES = 4 * MAX_PATH_BYTES,
    SIGNAL_EVERY_MS = 100,
    CALL_PATIENCE_MS = 10000,
    ANSWER_PATIENCE_MS = 10 * 60 * 1000, /* a large store takes its time to load */
};

/* By way of a descriptor, since a socket's address has no room for a long path. */
static struct sockaddr_un address_in(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_FILE, folder);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static struct ucred peer_of(int connection)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    return peer;
}

static bool send_packet(int connection, const struct schema *schema, const void *value)
{
    struct buffer buffer = {0};
    codec_must_encode(schema, value, &buffer);
    struct bytes bytes = buffer_bytes(&buffer);
    bool sent = send(connection, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
    buffer_free(&buffer);
    return sent;
}

static bool receive_packet(int connection, const struct schema *schema, struct arena *arena,
                           void *value)
{
    uint8_t data[MAX_PACKET_BYTES];
    ssize_t size = recv(connection, data, sizeof(data), MSG_DONTWAIT);
    return size > 0 && codec_decode(schema, (struct bytes){data, (size_t)size}, arena, value, NULL);
}

static bool becomes_readable(int descriptor, int timeout_ms)
{
    return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, timeout_ms) > 0;
}

/* The socket is open to all who can enter the folder, since root may be the one who asks. */
static bool listen_in(int folder, const char *path, int listener, struct error *error)
{
    if (flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error, ERROR_REFUSED, "another restart of it is under way");
    unlinkat(folder, SOCKET_FILE, 0);
    struct sockaddr_un address = address_in(folder);
    mode_t mask = umask(0);
    bool bound = bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    return (bound && listen(listener, 1) == 0) ||
           fail(error, ERROR_FAILED, "cannot make %s/" SOCKET_FILE ": %m", path);
}

static int await_call(int listener, int pid, struct error *error)
{
    for (int waited_ms = 0; waited_ms < CALL_PATIENCE_MS; waited_ms += SIGNAL_EVERY_MS) {
        if (kill(pid, RESTART_SIGNAL) != 0) {
            error_set(error, ERROR_REFUSED, "cannot signal process %d: %m", pid);
            return -1;
        }
        if (!becomes_readable(listener, SIGNAL_EVERY_MS))
            continue;
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (peer_of(connection).pid == pid)
            return connection;
        close(connection);
    }
    error_set(error, ERROR_TIMEOUT,
              "process %d did not respond within %d s, and is left as it was: it is paused, or of "
              "a release that has to be stopped and started",
              pid, CALL_PATIENCE_MS / 1000);
    return -1;
}

/* One command at a time has the folder's socket. Its lock lasts until the answer has come. */
static int reach(int folder, const char *path, int pid, struct error *error)
{
    int listener = new_socket();
    int connection = -1;
    if (listen_in(folder, path, listener, error)) {
        connection = await_call(listener, pid, error);
        unlinkat(folder, SOCKET_FILE, 0);
    }
    close(listener);
    return connection;
}

bool restart_send_request(int connection, const struct restart_request *request)
{
    return send_packet(connection, &restart_request_schema, request);
}

static bool converse(int connection, const char *folder, const struct restart_request *request,
                     struct arena *arena, struct restart_answer *answer, struct error *error)
{
    restart_send_request(connection, request);
    if (!becomes_readable(connection, ANSWER_PATIENCE_MS) ||
        !receive_packet(connection, &restart_answer_schema, arena, answer))
        return fail(error, ERROR_FAILED, "it gave no answer: see its log in %s", folder);
    return !answer->refusal.code ||
           fail(error, answer->refusal.code, "%s. It runs on as it was", answer->refusal.message);
}

bool restart_ask(const char *folder, int pid, const struct restart_request *request,
                 struct arena *arena, struct restart_answer *answer, struct error *error)
{
    int entries = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (entries < 0)
        return fail(error, ERROR_FAILED, "cannot open its folder %s: %m", folder);
    int connection = reach(entries, folder, pid, error);
    bool restarted = connection >= 0 && converse(connection, folder, request, arena, answer, error);
    if (connection >= 0)
        close(connection);
    close(entries);
    return restarted;
}

int restart_call(const char *folder)
{
    int entries = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (entries < 0)
        return -1;
    struct sockaddr_un address = address_in(entries);
    int caller = new_socket();
    bool connected = connect(caller, (struct sockaddr *)&address, sizeof(address)) == 0;
    close(entries);
    uid_t user = peer_of(caller).uid;
    if (connected && (user == geteuid() || user == 0))
        return caller;
    close(caller);
    return -1;
}

bool restart_read_request(int caller, struct arena *arena, struct restart_request *request)
{
    return receive_packet(caller, &restart_request_schema, arena, request);
}

void restart_confirm(int caller, const char *trouble)
{
    send_packet(caller, &restart_answer_schema,
                &(struct restart_answer){.version = GANGWAY_VERSION, .trouble = trouble});
    close(caller);
}

void restart_refuse(int caller, const struct error *why)
{
    send_packet(caller, &restart_answer_schema,
                &(struct restart_answer){.refusal = {why->code, why->message}});
    close(caller);
}
