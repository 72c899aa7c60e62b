/* A client as the protocol asks for: it keeps polling, dials again, and repeats what is open. */
#pragma once

#include "common/memory.h"
#include "protocol/credentials/principal.h"
#include "protocol/message.h"

struct exchange {
    struct call *call;
    struct result *result; /* NULL until it has come */
    bool sent;             /* on this connection */
};

struct client {
    struct id id;
    struct principal principal;
    enum error_code shut_out; /* after which it is silent */
    bool silent;              /* it does nothing, and closes nothing */
    bool deaf;                /* what is sent to it is lost */

    uint32_t connection; /* zero if it has none */
    int64_t poll;
    bool answered;
    bool has_unsent;
    int64_t revision;
    int64_t first_number; /* of the exchanges */
    VECTOR(struct exchange) exchanges;
};

/* It has connected, if it can. */
struct client *client_new(void);
struct client *client_new_as(struct principal principal);
void client_free(struct client *client);

/* The call goes with the next poll. Returns its number. */
int64_t client_ask(struct client *client, struct operation operation);

/* NULL if it has not come. Valid until client_forget_calls. */
const struct result *client_result(const struct client *client, int64_t number);
void client_forget_calls(struct client *client);

/* It will dial again, unless it is silent. */
void client_close(struct client *client);

/* For the world. */
bool client_step(struct client *client);
void client_receive(struct client *client, struct bytes bytes);
