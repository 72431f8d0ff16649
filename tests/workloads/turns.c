// A server with no listening socket, one of whose turns is long.
// Usage: turns FEED STALL
//   FEED   pipe, queue (another thread hands jobs over through either), timer
//   STALL  compute, peer (it asks one that is slow), child
// It prints when that turn began and ended, and the peer's port.
#include "workload.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { JOBS = 300, LONG_JOB = 150 };
#define PERIOD_NS (2 * MS)
#define STALL_NS (150 * MS)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t offered = PTHREAD_COND_INITIALIZER;
static int queued, jobs[2], peer, port;

static void *feed_jobs(void *unused)
{
    for (int i = 0; i < JOBS; i++) {
        sleep_for(PERIOD_NS);
        pthread_mutex_lock(&mutex);
        queued++;
        pthread_mutex_unlock(&mutex);
        pthread_cond_signal(&offered);
        if (write(jobs[1], "j", 1) != 1)
            exit(1);
    }
    return unused;
}

static NAMED void take_job(const char *feed)
{
    if (strcmp(feed, "timer") == 0) {
        sleep_for(PERIOD_NS);
    } else if (strcmp(feed, "pipe") == 0) {
        if (read(jobs[0], &(char){0}, 1) != 1)
            exit(1);
    } else {
        pthread_mutex_lock(&mutex);
        while (queued == 0)
            pthread_cond_wait(&offered, &mutex);
        queued--;
        pthread_mutex_unlock(&mutex);
    }
}

static NAMED void *answer_slowly(void *listener)
{
    int client = accept(*(int *)listener, NULL, NULL);
    for (char byte; recv(client, &byte, 1, 0) == 1; send(client, &byte, 1, 0))
        sleep_for(STALL_NS);
    return NULL;
}

static void start_peer(void)
{
    static int listener;
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    pthread_t thread;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    peer = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(peer, (void *)&address, size) ||
        pthread_create(&thread, NULL, answer_slowly, &listener))
        exit(1);
    port = ntohs(address.sin_port);
}

static NAMED void long_job(const char *stall)
{
    if (strcmp(stall, "compute") == 0) {
        compute_for(STALL_NS);
    } else if (strcmp(stall, "peer") == 0) {
        if (send(peer, "?", 1, 0) != 1 || recv(peer, &(char){0}, 1, 0) != 1)
            exit(1);
    } else if (strcmp(stall, "child") == 0) {
        if (fork() == 0) {
            sleep_for(STALL_NS);
            _exit(0);
        }
        if (waitpid(-1, NULL, 0) < 0)
            exit(1);
    }
}

static NAMED void serve(int job, const char *stall)
{
    int64_t start_ns = now_ns();
    if (job != LONG_JOB) {
        compute(200000);
        return;
    }
    long_job(stall);
    printf("{\"start_ns\": %ld, \"end_ns\": %ld, \"port\": %d}\n", start_ns, now_ns(), port);
}

int main(int argc, char **argv)
{
    pthread_t feeder;
    if (argc != 3 || pipe(jobs) ||
        (strcmp(argv[1], "timer") != 0 && pthread_create(&feeder, NULL, feed_jobs, NULL)))
        return 2;
    if (strcmp(argv[2], "peer") == 0)
        start_peer();
    for (int job = 0; job < JOBS; job++) {
        take_job(argv[1]);
        serve(job, argv[2]);
    }
    return 0;
}
