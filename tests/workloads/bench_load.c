// Does jobs as fast as it can until stdin ends. Every 20 ms its main thread wakes, and prints the
// time and the number of jobs done.
//
//   bench_load switches PER_S     two threads share a CPU, and take turns that often if left alone
//   bench_load threads            a new thread for each job of 50 us
//   bench_load forks              a new process for each job, which runs true
//   bench_load client PORT CONNECTIONS REQUEST END_OF_REPLY     each job is a request on loopback
#include "bench.h"

#include <arpa/inet.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static atomic_long done, steps;
static sem_t turns[2];

static long steps_in(int64_t length_ns)
{
    enum { TRIAL_STEPS = 10000000 };
    int64_t before_ns = cpu_ns();
    compute(TRIAL_STEPS);
    return TRIAL_STEPS * length_ns / (cpu_ns() - before_ns);
}

static void start(void *(*function)(void *), void *argument, pthread_t *thread)
{
    if (pthread_create(thread, NULL, function, argument) != 0)
        errx(1, "cannot start a thread");
}

static void take_turns(void *mine)
{
    done++;
    sem_post(mine == turns ? turns + 1 : turns);
    sem_wait(mine);
}

NAMED static void *alternate(void *mine)
{
    for (sem_wait(mine);;)
        run_job(&(struct job){done % PATHS, steps, take_turns, mine});
    return NULL;
}

static void *switches(void *unused)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    // A woken batch thread preempts no one, so each job ends in exactly one switch.
    if (sched_setaffinity(0, sizeof here, &here) != 0 ||
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) != 0)
        err(1, "cannot keep to a CPU");
    long steps_per_ms = steps_in(MS);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    pthread_t thread;
    int64_t before_ns = now_ns();
    start(alternate, &turns[0], &thread);
    start(alternate, &turns[1], &thread);
    sleep_for(50 * MS);
    int64_t work_ns = 1000 * MS / atol(arguments[0]) - (now_ns() - before_ns) / (done + 1);
    steps = work_ns > 0 ? steps_per_ms * work_ns / MS : 0;
    return unused;
}

NAMED static void *one_job(void *unused)
{
    run_job(&(struct job){done++ % PATHS, steps});
    return unused;
}

static void *threads(void *unused)
{
    steps = steps_in(50 * US);
    for (pthread_t thread;; pthread_join(thread, NULL))
        start(one_job, NULL, &thread);
    return unused;
}

static void *forks(void *unused)
{
    for (;; done++) {
        pid_t child = fork();
        if (child == 0) {
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
            errx(1, "cannot run true");
    }
    return unused;
}

struct connection {
    int socket;
    size_t length;
    char reply[1024];
};

static void ask(struct connection *connection)
{
    connection->length = 0;
    if (write(connection->socket, arguments[2], strlen(arguments[2])) < 0)
        err(1, "write");
}

static void hear(struct connection *from)
{
    ssize_t got = read(from->socket, from->reply + from->length, sizeof from->reply - from->length);
    if (got <= 0)
        errx(1, "no whole reply");
    from->length += (size_t)got;
    size_t end_length = strlen(arguments[3]);
    if (from->length >= end_length &&
        memcmp(from->reply + from->length - end_length, arguments[3], end_length) == 0) {
        done++;
        ask(from);
    }
}

static void *client(void *unused)
{
    enum { MOST_CONNECTIONS = 64 };
    static struct connection connections[MOST_CONNECTIONS];
    const struct sockaddr_in address = {
        AF_INET, htons(atoi(arguments[0])), {htonl(INADDR_LOOPBACK)}};
    int poller = epoll_create1(0);
    for (int i = 0; i < atoi(arguments[1]) && i < MOST_CONNECTIONS; i++) {
        struct connection *connection = &connections[i];
        connection->socket = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(connection->socket, (const struct sockaddr *)&address, sizeof address) != 0)
            err(1, "connect");
        epoll_ctl(poller, EPOLL_CTL_ADD, connection->socket,
                  &(struct epoll_event){EPOLLIN, {.ptr = connection}});
        ask(connection);
    }
    for (struct epoll_event events[MOST_CONNECTIONS];;)
        for (int i = 0, count = epoll_wait(poller, events, MOST_CONNECTIONS, -1); i < count; i++)
            hear(events[i].data.ptr);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int argc;
        void *(*run)(void *);
    } modes[] = {{"switches", 3, switches},
                 {"threads", 2, threads},
                 {"forks", 2, forks},
                 {"client", 6, client}};
    arguments = argv + 2;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (argc != modes[i].argc || strcmp(argv[1], modes[i].name) != 0)
            continue;
        pthread_t thread;
        start(modes[i].run, NULL, &thread);
        while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 20) <= 0)
            printf("%ld %ld\n", now_ns(), (long)done);
        return 0;
    }
    errx(2, "usage: bench_load switches PER_S | threads | forks | client PORT COUNT REQUEST END");
}
