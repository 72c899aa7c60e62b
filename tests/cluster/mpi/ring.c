/*
 * An MPI program for test_mpi.py. Each rank prints its rank, the world's size, how many ranks share
 * its node, the sum of all ranks, and what the rank before it sent.
 *
 * With "abort", "exit" or "wait" as its argument, every rank makes the file "in.RANK". Then the
 * last calls MPI_Abort with 7, or exits without MPI_Finalize; or all wait for the file "go".
 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *mark_of(int rank)
{
    static char name[32];
    snprintf(name, sizeof(name), "in.%d", rank);
    return name;
}

static void wait_for(const char *file)
{
    while (access(file, F_OK) != 0)
        usleep(20000);
}

int main(int count, char **arguments)
{
    int rank, size, neighbours, sum, received;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *mode = count > 1 ? arguments[1] : "";
    if (*mode)
        fclose(fopen(mark_of(rank), "w"));
    /* A rank that left sooner could make another's MPI_Init fail. */
    for (int other = 0; *mode && other < size; other++)
        wait_for(mark_of(other));
    if (strcmp(mode, "wait") == 0)
        wait_for("go");
    if (strcmp(mode, "abort") == 0 && rank == size - 1)
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (strcmp(mode, "exit") == 0 && rank == size - 1)
        _exit(0);
    if (strcmp(mode, "abort") == 0 || strcmp(mode, "exit") == 0)
        pause();

    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%d %d %d %d %d\n", rank, size, neighbours, sum, received);
    fflush(stdout);
    return MPI_Finalize();
}
