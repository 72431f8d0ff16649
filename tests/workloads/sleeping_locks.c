// Usage: sleeping_locks KIND MS
//
// Five workers take turns at a lock that only the kernel's evidence shows, and also work outside
// it. They are processes, except for `mmap` and `deadlock`. The kinds `barrier`, `jobs` and
// `errands` sleep on semaphores too, and have no lock. Prints the sum of their waits.
#include "workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 5, BIG_BYTES = 16 << 20 };

static struct shared {
    sem_t semaphore, own[WORKERS];
    atomic_int tickets, arrived;
    atomic_bool is_over;
    atomic_long wait_ns;
} * shared;
static int set;
static char *pages;
static _Thread_local int file, me, ticket;

static NAMED void critical_section(void)
{
    compute_for(2 * MS);
}

static NAMED void outside_work(void)
{
    compute_for(1 * MS);
}

static void sysv(bool takes)
{
    semop(set, &(struct sembuf){.sem_op = takes ? -1 : 1}, 1);
}

static void posix(bool takes)
{
    (takes ? sem_wait : sem_post)(&shared->semaphore);
}

// Each waiter sleeps on a semaphore of its own, as in a database's lock manager.
static void queued(bool takes)
{
    if (takes)
        sem_wait(&shared->own[ticket = shared->tickets++ % WORKERS]);
    else
        sem_post(&shared->own[(ticket + 1) % WORKERS]);
}

static void whole_file(bool takes)
{
    flock(file, takes ? LOCK_EX : LOCK_UN);
}

static void record(bool takes)
{
    fcntl(file, F_SETLKW, &(struct flock){.l_type = takes ? F_WRLCK : F_UNLCK});
}

static void barrier(bool takes)
{
    if (takes && ++shared->arrived % WORKERS != 0)
        sem_wait(&shared->own[me]);
    else if (takes)
        for (int i = 0; i < WORKERS; i++)
            if (i != me)
                sem_post(&shared->own[i]);
}

// The main process posts them.
static void jobs(bool takes)
{
    if (takes)
        sem_wait(&shared->semaphore);
}

static NAMED void await_signal(void)
{
    while (sem_wait(&shared->own[me]) != 0) {
    }
}

static NAMED void await_result(void)
{
    sem_post(&shared->own[1 + ticket++ % (WORKERS - 1)]);
    await_signal();
    compute_for(100 * US);
}

static NAMED void await_job(void)
{
    await_signal();
    compute_for(100 * US);
}

// The first hands a job to each other in turn, and waits for it. All sleep by way of one function.
static void errands(bool takes)
{
    if (takes)
        me == 0 ? await_result() : await_job();
    else if (me > 0)
        sem_post(&shared->own[0]);
}

static NAMED void map_pages(size_t bytes)
{
    munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
                0),
           bytes);
}

static NAMED void protect_pages(void)
{
    if (mprotect(pages, 8 * BIG_BYTES, PROT_READ) || mprotect(pages, 8 * BIG_BYTES, PROT_WRITE))
        exit(1);
}

static NAMED void write_much(void)
{
    static char bytes[BIG_BYTES];
    if (pwrite(file, bytes, sizeof bytes, 0) < 0)
        exit(1);
}

static void use_memory(void)
{
    me == 0 ? protect_pages() : map_pages(4096);
}

static void use_inode(void)
{
    if (me == 0)
        write_much();
    else if (pwrite(file, "!", 1, 0) < 0)
        exit(1);
}

// Each takes a mutex of its own, and then its neighbour's.
static NAMED void deadlock(void)
{
    static pthread_mutex_t mutexes[WORKERS];
    pthread_mutex_lock(&mutexes[me]);
    for (shared->arrived++; shared->arrived < WORKERS;)
        sleep_for(MS);
    pthread_mutex_lock(&mutexes[(me + 1) % WORKERS]);
}

static const struct kind {
    const char *name;
    void (*lock)(bool takes);
    void (*call)(void); // that takes a lock by itself
} kinds[] = {{"sysv", sysv},
             {"posix", posix},
             {"queued", queued},
             {"flock", whole_file},
             {"fcntl", record},
             {"barrier", barrier},
             {"jobs", jobs},
             {"errands", errands},
             {"mmap", .call = use_memory},
             {"inode", .call = use_inode},
             {"deadlock", .call = deadlock}},
  *kind;

static NAMED void *work(void *index)
{
    me = (int)(long)index;
    file = open("contended", O_RDWR | O_CREAT, 0600);
    while (!shared->is_over) {
        int64_t began_ns = now_ns();
        kind->lock ? kind->lock(true) : kind->call();
        shared->wait_ns += kind->lock || me > 0 ? now_ns() - began_ns : 0;
        if (kind->lock) {
            critical_section();
            kind->lock(false);
            outside_work();
        } else if (me > 0) {
            sleep_for(200 * US);
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof kinds / sizeof *kinds; i++)
        kind = strcmp(argv[1], kinds[i].name) == 0 ? &kinds[i] : kind;
    if (!kind)
        return 2;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&shared->semaphore, true, 1);
    for (int i = 0; i < WORKERS; i++)
        sem_init(&shared->own[i], true, i == 0 && kind->lock == queued);
    if (kind->lock == sysv)
        semctl(set = semget(IPC_PRIVATE, 1, 0600), 0, SETVAL, 1);
    // Filling them holds the same lock, and is slow where a hypervisor has yet to back the memory.
    if (kind->call == use_memory)
        pages = mmap(NULL, 8 * BIG_BYTES, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    pthread_t thread;
    for (long i = 0; i < WORKERS; i++)
        if (kind->call == use_memory || kind->call == deadlock)
            pthread_create(&thread, NULL, work, (void *)i);
        else if (fork() == 0)
            _exit(work((void *)i) != NULL);
    for (int64_t end_ns = now_ns() + atol(argv[2]) * MS; now_ns() < end_ns; sleep_for(4 * MS))
        if (kind->lock == jobs)
            sem_post(&shared->semaphore);
    shared->is_over = true;
    for (int i = 0; i < WORKERS; i++) {
        sem_post(&shared->semaphore);
        sem_post(&shared->own[i]);
    }
    while (wait(NULL) > 0) {
    }
    if (kind->lock == sysv)
        semctl(set, 0, IPC_RMID);
    printf("{\"wait_ns\": %ld}\n", (long)shared->wait_ns);
    return 0;
}
