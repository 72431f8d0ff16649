// Locks of many shapes, as people write them. -DINLINED puts each into its caller.
#pragma once

#include "workload.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef INLINED
#define LOCKING static inline __attribute__((always_inline))
#else
#define LOCKING static NAMED
#endif

#ifndef __aarch64__
#define PAUSE() __builtin_ia32_pause()
#elif defined(HINT) // another instruction to wait with
#define PAUSE() __asm__ volatile(HINT)
#else
#define PAUSE() __asm__ volatile("yield")
#endif

struct node {
    _Atomic(struct node *) next;
    atomic_int blocked;
};

struct lock {
    _Alignas(64) union {
        atomic_int word;
        struct {
            atomic_uint next, serving;
        };
        _Atomic(struct node *) tail;
        pthread_spinlock_t spin;
        pthread_mutex_t mutex;
        pthread_rwlock_t rwlock;
    };
};

static inline void relax(void)
{
    PAUSE();
}

#define TAKE(name)                                                                                 \
    LOCKING void name##_take(struct lock *lock, __attribute__((unused)) struct node *node)
#define GIVE(name)                                                                                 \
    LOCKING void name##_give(struct lock *lock, __attribute__((unused)) struct node *node)

GIVE(word)
{
    atomic_store_explicit(&lock->word, 0, memory_order_release);
}

GIVE(fenced)
{
    atomic_store(&lock->word, 0);
}

TAKE(tas)
{
    while (atomic_exchange(&lock->word, 1))
        PAUSE();
}

TAKE(ttas)
{
    while (atomic_exchange(&lock->word, 1))
        while (atomic_load(&lock->word))
            relax();
}

TAKE(nopause)
{
    while (atomic_load(&lock->word) || atomic_exchange(&lock->word, 1)) {
    }
}

TAKE(cas)
{
    for (int expected = 0; !atomic_compare_exchange_weak(&lock->word, &expected, 1);)
        expected = 0;
}

TAKE(backoff)
{
    for (int delay = 1; atomic_exchange(&lock->word, 1); delay = delay < 256 ? 2 * delay : delay)
        for (int i = 0; i < delay; i++)
            PAUSE();
}

// It backs off with no pause instruction.
TAKE(delay)
{
    while (atomic_exchange(&lock->word, 1))
        for (volatile int i = 0; i < 300; i++) {
        }
}

TAKE(yield)
{
    while (atomic_exchange(&lock->word, 1))
        sched_yield();
}

TAKE(sleepy)
{
    while (atomic_exchange(&lock->word, 1))
        usleep(200);
}

// A runtime's sleep may be a timed wait on a condition variable, whose mutex is sometimes held.
static NAMED void runtime_sleep(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    static _Thread_local unsigned turn;
    int64_t end_ns = now_ns() + 200 * US;
    pthread_mutex_lock(&mutex);
    if (turn++ % 16 == 0)
        usleep(200);
    pthread_cond_clockwait(&never, &mutex, CLOCK_MONOTONIC,
                           &(struct timespec){end_ns / (1000 * MS), end_ns % (1000 * MS)});
    pthread_mutex_unlock(&mutex);
}

TAKE(timed)
{
    while (atomic_exchange(&lock->word, 1))
        runtime_sleep();
}

// It spins for a while before each yield.
TAKE(hybrid)
{
    for (int spins = 0; atomic_load(&lock->word) || atomic_exchange(&lock->word, 1);) {
        relax();
        if (++spins == 200) {
            sched_yield();
            spins = 0;
        }
    }
}

TAKE(ticket)
{
    unsigned mine = atomic_fetch_add(&lock->next, 1);
    while (atomic_load(&lock->serving) != mine)
        PAUSE();
}

GIVE(ticket)
{
    atomic_fetch_add(&lock->serving, 1);
}

TAKE(mcs)
{
    atomic_store_explicit(&node->next, NULL, memory_order_relaxed);
    atomic_store_explicit(&node->blocked, 1, memory_order_relaxed);
    struct node *before = atomic_exchange(&lock->tail, node);
    if (!before)
        return;
    atomic_store(&before->next, node);
    while (atomic_load(&node->blocked))
        PAUSE();
}

GIVE(mcs)
{
    struct node *last = node;
    if (!atomic_load(&node->next) && atomic_compare_exchange_strong(&lock->tail, &last, NULL))
        return;
    while (!atomic_load(&node->next))
        PAUSE();
    atomic_store_explicit(&atomic_load(&node->next)->blocked, 0, memory_order_release);
}

TAKE(spin)
{
    pthread_spin_lock(&lock->spin);
}

GIVE(spin)
{
    pthread_spin_unlock(&lock->spin);
}

TAKE(mutex)
{
    pthread_mutex_lock(&lock->mutex);
}

GIVE(mutex)
{
    pthread_mutex_unlock(&lock->mutex);
}

TAKE(try)
{
    while (pthread_mutex_trylock(&lock->mutex))
        PAUSE();
}

TAKE(trysleepy)
{
    while (pthread_mutex_trylock(&lock->mutex))
        usleep(200);
}

TAKE(rwlock)
{
    pthread_rwlock_wrlock(&lock->rwlock);
}

// Each thread writes once for every three times that it reads.
TAKE(readers)
{
    static _Thread_local unsigned turn;
    if (turn++ % 4)
        pthread_rwlock_rdlock(&lock->rwlock);
    else
        pthread_rwlock_wrlock(&lock->rwlock);
}

GIVE(rwlock)
{
    pthread_rwlock_unlock(&lock->rwlock);
}

// 0 is free, 1 held, and 2 held with sleepers.
TAKE(futex)
{
    int expected = 0;
    if (atomic_compare_exchange_strong(&lock->word, &expected, 1))
        return;
    while (atomic_exchange(&lock->word, 2))
        syscall(SYS_futex, &lock->word, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
}

GIVE(futex)
{
    if (atomic_exchange(&lock->word, 0) == 2)
        syscall(SYS_futex, &lock->word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
