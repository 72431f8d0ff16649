// Pauses in the threads and processes that come and go around a probed program.
//
// pause_kin HOW [wait]. HOW is one of:
//   leaderless  the first thread exits halfway
//   churn       after 200 threads that stay, each pause is on a new thread, or in a new process
//   forks       beside an idle thread, the first thread forks a child for each pause
//   worker      another thread forks one child, which does them all
//   nested      a child forks a brief one of its own before each pause, all on one CPU
//   twins       two functions lie at the same offset in their pages
#include "workload.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAUSES 40
#define IS(word) (strcmp(how, word) == 0)

static const char *how;
static bool waits;

NAMED __attribute__((aligned(4096))) void collect(void)
{
    compute_for(2 * MS);
}

NAMED __attribute__((aligned(4096))) void collect_twin(void)
{
    compute_for(3 * MS);
}

static void *take_turn(void *is_twin)
{
    sleep_for(IS("forks") ? 0 : 5 * MS);
    int64_t start_ns = now_ns();
    if (is_twin)
        collect_twin();
    else
        collect();
    printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 ", \"pid\": %d}\n", start_ns,
           now_ns(), getpid());
    fflush(stdout);
    return NULL;
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

static void *nothing(void *unused)
{
    return unused;
}

static pthread_t start(void *(*work)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0)
        exit(3);
    return thread;
}

static void in_child(void *(*work)(void *))
{
    int status;
    if (fork() == 0)
        _exit(work(NULL) != NULL);
    if (wait(&status) < 0 || status != 0)
        exit(3);
}

static void *take_turns(void *unused)
{
    for (int i = 0; i < PAUSES; i++) {
        if (IS("nested"))
            in_child(nothing);
        if (IS("forks") || (IS("churn") && i == PAUSES - 1))
            in_child(take_turn);
        else if (IS("churn"))
            pthread_join(start(take_turn), NULL);
        else
            take_turn(IS("twins") && i % 2 ? &i : NULL);
    }
    return unused;
}

static void wait_if_asked(void)
{
    if (waits) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
}

static void *finish(void *unused)
{
    if (IS("worker") || IS("nested"))
        in_child(take_turns);
    else
        take_turns(unused);
    wait_if_asked();
    puts("done");
    exit(7);
}

static void *finish_when_released(void *unused)
{
    wait_if_asked();
    return finish(unused);
}

int main(int argc, char **argv)
{
    how = argv[1];
    waits = argc > 2;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (IS("nested"))
        sched_setaffinity(0, sizeof one, &one);
    for (int i = IS("churn") ? 200 : IS("forks"); i > 0; i--)
        start(idle);
    if (IS("worker"))
        pthread_join(start(finish_when_released), NULL);
    if (!IS("leaderless"))
        finish_when_released(NULL);
    wait_if_asked();
    take_turns(NULL);
    start(finish);
    pthread_exit(NULL);
}
