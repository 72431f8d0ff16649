// Threads and a child that each compute in a function of their own.
//
// family [wait]: with `wait`, it prints a line once its first thread and first child exist, and
// goes on when a line arrives on stdin. Each function prints its thread and the CPU time that it
// took.
#include "workload.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int gate[2];

#define WORKER(name)                                                                               \
    static NAMED void *name(void *unused)                                                          \
    {                                                                                              \
        char byte;                                                                                 \
        if (read(gate[0], &byte, 1) != 0)                                                          \
            return unused;                                                                         \
        int64_t start_ns = cpu_ns();                                                               \
        while (cpu_ns() - start_ns < 150 * MS)                                                     \
            compute(1000000);                                                                      \
        dprintf(1, "{\"function\": \"%s\", \"pid\": %d, \"tid\": %d, \"cpu_ns\": %ld}\n", #name,   \
                getpid(), gettid(), cpu_ns() - start_ns);                                          \
        return unused;                                                                             \
    }
WORKER(early_thread)
WORKER(late_thread)
WORKER(early_child)
WORKER(late_child)

static void start_child(void *(*work)(void *))
{
    if (fork() != 0)
        return;
    close(gate[1]);
    work(NULL);
    _exit(0);
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t early, late;
    if (pipe(gate) != 0)
        return 1;
    start_child(early_child);
    pthread_create(&early, NULL, early_thread, NULL);
    if (argc > 1) {
        dprintf(1, "ready\n");
        getchar();
    }
    start_child(late_child);
    pthread_create(&late, NULL, late_thread, NULL);
    close(gate[1]);

    pthread_join(early, NULL);
    pthread_join(late, NULL);
    while (wait(NULL) > 0)
        ;
    return 0;
}
