// A server whose requests need a slot of a small pool, under a load that rises by one connection at
// each step: retry_server retry|wait SLOTS CONNECTIONS STEP_MILLISECONDS
//
// Each connection always has a request under way, which computes a little and then holds a slot
// while it sleeps. With `retry`, one that finds the pool empty yields and tries again, so CPU jumps
// once there are more connections than slots. With `wait`, the healthy twin, it sleeps instead.
#include "workload.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t pool;
static bool retries;

static NAMED void retry_checkout(void)
{
    while (sem_trywait(&pool) != 0)
        sched_yield();
}

static NAMED void handle_request(void)
{
    for (int64_t end_ns = cpu_ns() + 300 * US; cpu_ns() < end_ns;)
        compute(20000);
    sleep_for(10 * MS);
}

static void *serve(void *unused)
{
    for (;;) {
        if (retries)
            retry_checkout();
        else
            sem_wait(&pool);
        handle_request();
        sem_post(&pool);
    }
    return unused;
}

// Connects to our own listener on the loopback. The client's end is parked in a message that is
// never received, where it stays open but is no descriptor of ours.
static void add_connection(int listener, const struct sockaddr_in *address, int parking)
{
    int client = socket(AF_INET, SOCK_STREAM, 0);
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof client)];
    } control = {.header = {CMSG_LEN(sizeof client), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &client, sizeof client);
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    pthread_t thread;
    if (connect(client, (const struct sockaddr *)address, sizeof *address) != 0 ||
        sendmsg(parking, &message, 0) != 0 || close(client) != 0 ||
        accept(listener, NULL, NULL) < 0 || pthread_create(&thread, NULL, serve, NULL) != 0)
        abort();
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    retries = strcmp(argv[1], "retry") == 0;
    sem_init(&pool, 0, (unsigned)strtol(argv[2], NULL, 10));

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), parking[2];
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0 ||
        socketpair(AF_UNIX, SOCK_DGRAM, 0, parking) != 0)
        abort();
    for (long load = 1; load <= strtol(argv[3], NULL, 10); load++) {
        add_connection(listener, &address, parking[0]);
        printf("{\"wall_ns\": %" PRId64 ", \"load\": %ld}\n", clock_ns(CLOCK_REALTIME), load);
        sleep_for(strtol(argv[4], NULL, 10) * MS);
    }
    return 0;
}
