#include "protocol/transport/strays.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct chain exemptions;

void strays_exempt(struct stray_exemption *exemption, struct endpoint local)
{
    pthread_mutex_lock(&mutex);
    exemption->local = local;
    chain_append(&exemptions, &exemption->link);
    pthread_mutex_unlock(&mutex);
}

void strays_end_exemption(struct stray_exemption *exemption)
{
    pthread_mutex_lock(&mutex);
    chain_remove(&exemptions, &exemption->link);
    pthread_mutex_unlock(&mutex);
}

static bool is_exempt(struct endpoint local)
{
    bool found = false;
    pthread_mutex_lock(&mutex);
    EACH_IN_CHAIN (exemption, exemptions, struct stray_exemption, link)
        found |= memcmp(&exemption->local, &local, sizeof(local)) == 0;
    pthread_mutex_unlock(&mutex);
    return found;
}

static bool is_stray(int descriptor, struct endpoint coordinator)
{
    struct endpoint peer = endpoint_of_socket(descriptor, true);
    struct tcp_info info;
    return memcmp(&peer, &coordinator, sizeof(peer)) == 0 &&
           getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
           info.tcpi_last_data_recv >= STRAY_IDLE_MS &&
           !is_exempt(endpoint_of_socket(descriptor, false));
}

static bool is_unanswered(int descriptor, struct endpoint coordinator)
{
    struct endpoint peer = endpoint_dialled_by(descriptor);
    struct tcp_info info;
    return memcmp(&peer, &coordinator, sizeof(peer)) == 0 &&
           getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) == 0 &&
           info.tcpi_state == TCP_SYN_SENT;
}

static void shut_down_each(bool (*is_meant)(int, struct endpoint), struct endpoint coordinator)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        /* Judged again through a duplicate, since the program may reuse the number at any time. */
        int held = is_meant(descriptor, coordinator) ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
        if (held < 0)
            continue;
        if (is_meant(held, coordinator))
            shutdown(held, SHUT_RDWR);
        close(held);
    }
    closedir(descriptors);
}

void strays_shut_down(struct endpoint coordinator)
{
    shut_down_each(is_stray, coordinator);
}

void strays_give_up_connecting(struct endpoint coordinator)
{
    shut_down_each(is_unanswered, coordinator);
}
