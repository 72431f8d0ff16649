// A pool of workers, as threads or as forked processes, that share a lock or only the CPUs.
//
// usage: pool threads|processes MILLISECONDS WORK MEMORY
// WORK is one of:
//   compute  four workers only compute
//   spin     they take turns at a spin lock, and hold it in hold_lock
//   mutex    likewise at a mutex
// MEMORY is where the lock lies:
//   anonymous, file, memfd, sysv  shared; but for the first, at another address in each process
//   private                       two processes of two threads have one each, at one address
// Each worker prints its pid, its lock's address and its CPU time.
#include "locks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

enum { WORKERS = 4, BYTES = 8192, LOCK_OFFSET = 4096 + 128, TURN = 200000 };

static const char *work, *memory;
static int object; // a descriptor, or a segment's id
static long long end_ns;
static struct lock *lock;

static bool is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static NAMED void hold_lock(void)
{
    compute(TURN);
}

static NAMED void other_work(void)
{
    compute(TURN / 10);
}

static NAMED void take_turn(void)
{
    bool sleeps = is(work, "mutex");
    sleeps ? pthread_mutex_lock(&lock->mutex) : pthread_spin_lock(&lock->spin);
    hold_lock();
    // Threads that share a CPU would seldom meet at a lock whose holder never sleeps.
    if (is(memory, "private"))
        sleep_for(200 * US);
    sleeps ? pthread_mutex_unlock(&lock->mutex) : pthread_spin_unlock(&lock->spin);
}

static void *serve(void *unused)
{
    while (now_ns() < end_ns) {
        if (!is(work, "compute"))
            take_turn();
        other_work();
    }
    dprintf(1, "{\"pid\": %d, \"lock\": \"%p\", \"cpu_ns\": %lld}\n", getpid(), (void *)lock,
            (long long)cpu_ns());
    return unused;
}

// Earlier mappings stay, so each call gives a new address.
static void map_lock(void)
{
    int flags = is(memory, "private")     ? MAP_PRIVATE | MAP_ANONYMOUS
                : is(memory, "anonymous") ? MAP_SHARED | MAP_ANONYMOUS
                                          : MAP_SHARED;
    char *start = is(memory, "sysv") ? shmat(object, NULL, 0)
                                     : mmap(NULL, BYTES, PROT_READ | PROT_WRITE, flags, object, 0);
    if (start == MAP_FAILED)
        exit(1);
    lock = (struct lock *)(start + LOCK_OFFSET);
}

static void make_lock(void)
{
    object = is(memory, "sysv")    ? shmget(IPC_PRIVATE, BYTES, 0600)
             : is(memory, "memfd") ? memfd_create("lock", 0)
             : is(memory, "file")  ? open("lock", O_RDWR | O_CREAT, 0600)
                                   : -1;
    if (!is(memory, "sysv") && object >= 0 && ftruncate(object, BYTES) != 0)
        exit(1);
    map_lock();
    if (is(memory, "sysv"))
        shmctl(object, IPC_RMID, NULL);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    if (is(work, "mutex"))
        pthread_mutex_init(&lock->mutex, &shared);
    else
        pthread_spin_init(&lock->spin, PTHREAD_PROCESS_SHARED);
}

static void run_threads(int count)
{
    pthread_t threads[WORKERS];
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    serve(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    end_ns = now_ns() + atoll(argv[2]) * 1000000;
    work = argv[3];
    memory = argv[4];
    make_lock();
    if (is(argv[1], "threads")) {
        run_threads(WORKERS);
        return 0;
    }
    int threads = is(memory, "private") ? 2 : 1;
    for (int i = 0; i < WORKERS / threads; i++) {
        if (object >= 0)
            map_lock();
        if (fork() == 0) {
            run_threads(threads);
            return 0;
        }
    }
    while (wait(NULL) > 0) {
    }
    return 0;
}
