// Threads that wait for known things.
//
//   kinds [MS]          a thread waits in a function of its own for each kind of resource, until
//                       the main thread calls `release`; meanwhile another computes
//   mmap ROUNDS         one thread keeps mmap_lock in `protect`, and another wants it in `map_page`
//   pool THREADS ROUNDS each sleeps 12 ms in `even` and `odd` by turns, beside two that chatter
//   jobs COUNT          a thread for each job, which sleeps 12 ms in `even`
//   brief MS            sleeps 200 us at a time in `even` and 600 us in `odd`, beside the two
#include "workload.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAIT_NS ((first ?: 60) * MS)
#define CHECK(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)

static long first, second;
static atomic_bool is_over;
static int pipe_ends[2], fifo, listener, tcp[2], polled[2], local[2], locked;
static struct sockaddr_in address = {AF_INET};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, function, argument) != 0)
        errx(1, "cannot start a thread");
    return thread;
}

#define WAITER(name, call)                                                                         \
    NAMED static void *name(void *unused)                                                          \
    {                                                                                              \
        CHECK(call);                                                                               \
        return unused;                                                                             \
    }

static int await_timer(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, WAIT_NS}}, NULL);
    return (int)read(timer, &(uint64_t){0}, sizeof(uint64_t));
}

static int await_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(usleep(WAIT_NS / US));
    return waitpid(child, NULL, 0);
}

// The descriptor is gone before anyone could look it up from outside.
static int read_and_close(int fd)
{
    return read(fd, &(char){0}, 1) == 1 ? close(fd) : -1;
}

WAITER(on_pipe, read_and_close(pipe_ends[0]))
WAITER(on_fifo, read_and_close(fifo))
WAITER(on_peer, read_and_close(tcp[0]))
WAITER(on_local_peer, read_and_close(local[0]))
WAITER(on_polled_peer, poll(&(struct pollfd){polled[0], POLLIN, 0}, 1, -1))
WAITER(on_listener, accept(listener, NULL, NULL))
WAITER(on_file_lock, flock(open("locked", O_RDONLY), LOCK_EX))
WAITER(on_mutex, -pthread_mutex_lock(&mutex))
WAITER(on_sleep, usleep(WAIT_NS / US))
WAITER(on_timer, await_timer())
WAITER(on_child, await_child())

NAMED static void *innocent(void *unused)
{
    while (!is_over)
        compute(5000);
    return unused;
}

static void connect_pair(int ends[2], int to, const void *name, socklen_t length)
{
    ends[0] = socket(((const struct sockaddr *)name)->sa_family, SOCK_STREAM, 0);
    CHECK(connect(ends[0], name, length));
    CHECK(ends[1] = accept(to, NULL, NULL));
}

static int listen_at(void *name, socklen_t length)
{
    int fd = socket(((struct sockaddr *)name)->sa_family, SOCK_STREAM, 0);
    CHECK(bind(fd, name, length));
    CHECK(listen(fd, 4));
    CHECK(getsockname(fd, name, &length));
    return fd;
}

NAMED static void release(void)
{
    const int ends[] = {pipe_ends[1], fifo, tcp[1], polled[1], local[1]};
    for (size_t i = 0; i < sizeof ends / sizeof *ends; i++)
        CHECK(write(ends[i], "", 1));
    CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address));
    pthread_mutex_unlock(&mutex);
    CHECK(flock(locked, LOCK_UN));
}

static void kinds(void)
{
    struct sockaddr_un path = {AF_UNIX, "local"};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    listener = listen_at(&address, sizeof address);
    connect_pair(tcp, listener, &address, sizeof address);
    connect_pair(polled, listener, &address, sizeof address);
    connect_pair(local, listen_at(&path, sizeof path), &path, sizeof path);
    CHECK(pipe(pipe_ends));
    CHECK(mkfifo("fifo", 0600));
    CHECK(fifo = open("fifo", O_RDWR));
    CHECK(flock(locked = creat("locked", 0600), LOCK_EX));
    pthread_mutex_lock(&mutex);

    void *(*const waiters[])(void *) = {on_pipe,        on_fifo,     on_peer,      on_local_peer,
                                        on_polled_peer, on_listener, on_file_lock, on_mutex,
                                        on_sleep,       on_timer,    on_child};
    enum { COUNT = sizeof waiters / sizeof *waiters };
    pthread_t threads[COUNT], busy = start(innocent, NULL);
    for (int i = 0; i < COUNT; i++)
        threads[i] = start(waiters[i], NULL);
    sleep_for(3 * WAIT_NS);
    release();
    for (int i = 0; i < COUNT; i++)
        pthread_join(threads[i], NULL);
    is_over = 1;
    pthread_join(busy, NULL);
    printf("{\"port\": %d, \"pipe\": %d, \"mutex\": %lu}\n", ntohs(address.sin_port), pipe_ends[0],
           (unsigned long)&mutex);
}

// A change of protection holds the lock for writing while it walks every page.
NAMED static void *protect(void *unused)
{
    const size_t bytes = 128 << 20;
    char *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += 4096)
        (void)*(volatile char *)(memory + at);
    for (long i = 0; i < first; i++) {
        CHECK(mprotect(memory, bytes, i % 2 ? PROT_READ : PROT_NONE));
        sleep_for(MS);
    }
    is_over = 1;
    return unused;
}

NAMED static void map_page(void)
{
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    __asm__ volatile("");
}

static void want_mmap_lock(void)
{
    pthread_t holder = start(protect, NULL);
    int64_t mapping_ns = 0;
    while (!is_over) {
        int64_t before_ns = now_ns();
        map_page();
        mapping_ns += now_ns() - before_ns;
        sleep_for(100 * US);
    }
    pthread_join(holder, NULL);
    printf("{\"mapping_ns\": %ld}\n", mapping_ns);
}

static atomic_long total_cpu_ns, total_runqueue_ns, slept_ns[2];

static void add_up(void)
{
    total_runqueue_ns += runqueue_ns();
    total_cpu_ns += cpu_ns();
}

static inline __attribute__((always_inline)) void timed_sleep(int which, int64_t length_ns)
{
    int64_t before_ns = now_ns();
    sleep_for(length_ns);
    slept_ns[which] += now_ns() - before_ns;
}

NAMED static void even(int64_t length_ns)
{
    timed_sleep(0, length_ns);
}

NAMED static void odd(int64_t length_ns)
{
    timed_sleep(1, length_ns);
}

static sem_t turns[2];

static void *chatter(void *mine)
{
    sem_t *other = mine == turns ? turns + 1 : turns;
    while (!is_over) {
        sem_post(other);
        sem_wait(mine);
        compute(10000);
    }
    sem_post(other);
    add_up();
    return NULL;
}

static void *pool_member(void *unused)
{
    for (long i = 0; i < second; i++)
        (i % 2 ? odd : even)(12 * MS);
    // What a thread waits after it has read its accounts is lost to them, so each leaves alone.
    static atomic_long leavers;
    sleep_for(50 * MS + leavers++ * MS);
    add_up();
    return unused;
}

static void *job(void *unused)
{
    even(12 * MS);
    add_up();
    return unused;
}

// No more than 500 are there at once.
static void run_threads(void *(*function)(void *))
{
    enum { AT_ONCE = 500 };
    static pthread_t threads[AT_ONCE];
    for (long i = 0; i < first + AT_ONCE; i++) {
        if (i >= AT_ONCE)
            pthread_join(threads[i % AT_ONCE], NULL);
        if (i < first)
            threads[i % AT_ONCE] = start(function, NULL);
    }
}

static void beside_chatter(const char *mode)
{
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    pthread_t pair[] = {start(chatter, &turns[0]), start(chatter, &turns[1])};
    if (strcmp(mode, "brief") != 0) {
        run_threads(strcmp(mode, "pool") == 0 ? pool_member : job);
    } else {
        for (int64_t end_ns = now_ns() + first * MS; now_ns() < end_ns; odd(600 * US))
            even(200 * US);
    }
    is_over = 1;
    pthread_join(pair[0], NULL);
    pthread_join(pair[1], NULL);
    add_up();
    printf("{\"cpu_ns\": %ld, \"runqueue_ns\": %ld, \"own_runqueue_ns\": %ld, \"even_ns\": %ld, "
           "\"odd_ns\": %ld}\n",
           (long)total_cpu_ns, (long)total_runqueue_ns, runqueue_ns(), (long)slept_ns[0],
           (long)slept_ns[1]);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    first = argc > 2 ? atol(argv[2]) : 0;
    second = argc > 3 ? atol(argv[3]) : 0;
    if (strcmp(mode, "kinds") == 0)
        kinds();
    else if (strcmp(mode, "mmap") == 0)
        want_mmap_lock();
    else
        beside_chatter(mode);
    return 0;
}
