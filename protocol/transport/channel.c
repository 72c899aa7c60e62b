#include "protocol/transport/channel.h"

#include "common/bounds.h"
#include "protocol/credentials/credentials.h"

#include <endian.h>
#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 64,
    /* Only the newest matters, and nng sets the room aside for each subscriber. */
    MAX_QUEUED_BEACONS = 16,
};

static int open_socket(int (*open)(nng_socket *), nng_socket *socket)
{
    return open(socket)
               ?: nng_socket_set_size(*socket, NNG_OPT_RECVMAXSZ,
                                      MAX_MESSAGE_BYTES + MAX_HEADER_BYTES);
}

static int queue_length(enum channel channel)
{
    return channel == CHANNEL_BEACON ? MAX_QUEUED_BEACONS : MAX_QUEUED_MESSAGES;
}

int channel_open_listening(enum channel channel, nng_socket *socket)
{
    return open_socket(channel == CHANNEL_REQUESTS ? nng_rep0_open_raw : nng_pub0_open, socket)
               ?: nng_socket_set_int(*socket, NNG_OPT_SENDBUF, queue_length(channel));
}

int channel_open_dialling(enum channel channel, nng_socket *socket)
{
    if (channel == CHANNEL_REQUESTS) {
        /* Without a receive buffer, word of a connection's end does not pass its last reply. */
        return open_socket(nng_req0_open_raw, socket)
                   ?: nng_socket_set_int(*socket, NNG_OPT_SENDBUF, MAX_REQUESTS_IN_FLIGHT)
                   ?: nng_socket_set_int(*socket, NNG_OPT_RECVBUF, 0);
    }
    return open_socket(nng_sub0_open, socket)
               ?: nng_socket_set_int(*socket, NNG_OPT_RECVBUF, queue_length(channel))
               ?: nng_socket_set(*socket, NNG_OPT_SUB_SUBSCRIBE, "", 0);
}

struct channel_url channel_url(enum channel channel, const struct address *address)
{
    static const char *const PATHS[CHANNEL_COUNT] = {"requests", "beacon", "events"};
    struct channel_url url;
    snprintf(url.text, sizeof(url.text), "wss://%s/%s", address_text(address).text, PATHS[channel]);
    return url;
}

int channel_tls(const struct credentials *credentials, nng_tls_mode mode, nng_tls_config **config)
{
    int result = nng_tls_config_alloc(config, mode);
    if (result != 0)
        return result;
    result = nng_tls_config_auth_mode(*config, NNG_TLS_AUTH_MODE_REQUIRED)
                 ?: nng_tls_config_ca_chain(*config, credentials->authority, NULL)
                 ?: nng_tls_config_own_cert(*config, credentials->certificate, credentials->key, NULL);
    if (result != 0)
        nng_tls_config_free(*config);
    return result;
}

static nng_msg *message_of(const void *head, size_t head_size, struct bytes bytes)
{
    nng_msg *message;
    if (nng_msg_alloc(&message, head_size + bytes.size) != 0)
        return NULL;
    uint8_t *rest = mempcpy(nng_msg_body(message), head, head_size);
    if (bytes.size)
        memcpy(rest, bytes.data, bytes.size);
    return message;
}

nng_msg *channel_server_message(uint32_t spread_ms, struct bytes bytes)
{
    return message_of(&(uint32_t){htobe32(spread_ms)}, sizeof(uint32_t), bytes);
}

nng_msg *channel_request(struct bytes bytes)
{
    return message_of("", 0, bytes);
}

struct bytes channel_message_bytes(nng_msg *message)
{
    return (struct bytes){nng_msg_body(message), nng_msg_len(message)};
}

int channel_send_at_once(nng_socket socket, nng_msg *message, int flags)
{
    bool helps = nng_help_begin();
    int result = nng_sendmsg(socket, message, flags);
    if (helps)
        nng_help_end();
    return result;
}
