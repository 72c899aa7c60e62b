/*
 * When a dial times out inside the TLS handshake, nng's one clean-up thread waits on that socket
 * until the peer speaks, which a frozen or vanished one never does. No connection of the process
 * could be closed meanwhile. nng does not say which socket it is, so it is found by elimination.
 */
#pragma once

#include "common/chain.h"
#include "protocol/transport/endpoint.h"

enum {
    STRAY_IDLE_MS = 1500, /* a handshake that has stood still for so long is about to time out */
};

/* Marks a connection of ours that is up, and so no stray. A zeroed one is not in force. */
struct stray_exemption {
    struct chain_link link;
    struct endpoint local;
};
void strays_exempt(struct stray_exemption *exemption, struct endpoint local);
void strays_end_exemption(struct stray_exemption *exemption);

/* Ends this process's connections to the coordinator that are neither up nor making progress. */
void strays_shut_down(struct endpoint coordinator);

/*
 * Makes this process's dials of the coordinator fail, if TCP has had no answer. nng has no timeout
 * for that, and in 1.11 closing such a dialer leads to a use after free.
 */
void strays_give_up_connecting(struct endpoint coordinator);
