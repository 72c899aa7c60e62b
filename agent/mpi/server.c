/* The orders of gangway-mpi, its one lock, and its news to the agent. */
#include "agent/mpi/server.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

struct mpi_orders orders;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void server_lock(void)
{
    pthread_mutex_lock(&lock);
}

void server_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void tell_agent(struct mpi_news news)
{
    send(MPI_SOCKET_DESCRIPTOR, &news, sizeof(news), MSG_NOSIGNAL);
}

void give_up(const char *format, ...)
{
    struct mpi_news news = {.kind = MPI_NEWS_FAILED};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(news.text, sizeof(news.text), format, arguments);
    va_end(arguments);
    tell_agent(news);
}
