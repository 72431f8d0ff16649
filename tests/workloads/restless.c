// restless threads|forks COUNT: a thread, or a fork and exec, for each of that many jobs.
// restless idle COUNT: that many threads sleep.
// restless work|daemon [NAME]: computes and sleeps by turns; under that name, or after leaving its
// parent. It prints its pid.
// Each begins when stdin has a line or ends.
#include "workload.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static NAMED void *job(void *unused)
{
    compute(5000);
    return unused;
}

static NAMED void *sleeper(void *unused)
{
    pause();
    return unused;
}

static void do_job(const char *how)
{
    pthread_t thread;
    if (strcmp(how, "threads") == 0) {
        if (pthread_create(&thread, NULL, job, NULL) != 0 || pthread_join(thread, NULL) != 0)
            exit(1);
        return;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(execl("/bin/true", "true", NULL));
    waitpid(child, NULL, 0);
}

static int idle(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &small, sleeper, NULL) != 0)
            return 1;
    dprintf(1, "ready\n");
    return pause();
}

static NAMED void collect(void)
{
    compute(20000);
}

static NAMED int work(const char *name)
{
    if (name)
        prctl(PR_SET_NAME, name);
    dprintf(1, "%d\n", getpid());
    for (int64_t end_ns = now_ns() + 60000 * MS; now_ns() < end_ns; sleep_for(5 * MS)) {
        for (int64_t until_ns = now_ns() + 5 * MS; now_ns() < until_ns;)
            compute(20000);
        collect();
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    getchar();
    if (strcmp(argv[1], "daemon") == 0)
        return fork() == 0 ? work(NULL) : 0;
    if (strcmp(argv[1], "work") == 0)
        return work(argv[2]);
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(argv[1], "idle") == 0)
        return idle(count);
    int64_t start_ns = now_ns();
    for (long i = 0; i < count; i++)
        do_job(argv[1]);
    printf("{\"jobs\": %ld, \"ns\": %ld}\n", count, now_ns() - start_ns);
    return 0;
}
