// Computes under stacks of known shapes. Arguments: MILLISECONDS SHAPE..., each shape for that much
// CPU time, in a thread of its own. The shape `wait` says "ready" and waits for a line of input.
#include "workload.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define DEPTH 200
// Keeps a call from becoming a jump.
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

NAMED static void leaf(void)
{
    compute(200000);
}

NAMED static void half(void)
{
    compute(500000);
}

NAMED static void three_tenths(void)
{
    compute(300000);
}

NAMED static void fifth(void)
{
    compute(200000);
}

NAMED static void split(void)
{
    half();
    three_tenths();
    fifth();
    NO_TAIL_CALL();
}

NAMED static int compare(const void *a, const void *b)
{
    leaf();
    return *(const int *)a - *(const int *)b;
}

NAMED static void sort(void)
{
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
}

NAMED static void handler(__attribute__((unused)) int number)
{
    leaf();
    NO_TAIL_CALL();
}

NAMED static void interrupted(void)
{
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

NAMED static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
    NO_TAIL_CALL();
}

NAMED static void deep(void)
{
    recurse(DEPTH);
    NO_TAIL_CALL();
}

NAMED static void huge_frame(void)
{
    char buffer[70000];
    memset(buffer, 1, sizeof buffer);
    leaf();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

// It calls through a pointer just after setjmp, as glibc does to start a thread.
NAMED static void guarded_frame(void)
{
    static void (*volatile body)(void) = leaf;
    jmp_buf escape;
    char buffer[70000];
    memset(buffer, 1, sizeof buffer);
    if (setjmp(escape) == 0)
        body();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

// The kernel's copy of the stack ends at the first page of this buffer.
NAMED static void untouched_frame(void)
{
    char buffer[20000];
    leaf();
    __asm__ volatile("" : : "r"(buffer) : "memory");
}

// Its frame is found by an expression, since it is both aligned and of variable size.
NAMED static void aligned(int size)
{
    _Alignas(64) char fixed[64];
    char variable[size];
    leaf();
    __asm__ volatile("" : : "r"(fixed), "r"(variable) : "memory");
}

NAMED static void realigned(void)
{
    aligned(100);
    NO_TAIL_CALL();
}

NAMED static void clock_reader(void)
{
    for (int i = 0; i < 10000; i++)
        now_ns();
}

NAMED static void system_caller(void)
{
    static char bytes[1 << 16];
    if (getrandom(bytes, sizeof bytes, 0) < 0)
        abort();
}

static inline __attribute__((always_inline)) void inlined(void)
{
    compute(200000); // the call of compute
}

NAMED static void inliner(void)
{
    inlined(); // the call of inlined
}

NAMED static void sleeper(void)
{
    char unused[400];
    sleep_for(300 * MS);
    __asm__ volatile("" : : "r"(unused) : "memory");
}

// The recursion leaves return addresses where the sleeper's unused slots will be.
NAMED static void dozer(void)
{
    recurse(20);
    sleeper();
    pthread_exit(NULL);
}

// While it waits for the child, vfork holds its return address in a register.
NAMED static void spawner(void)
{
    if (vfork() == 0) {      // NOLINT(*vfork*,*Vfork*)
        sleep_for(300 * MS); // NOLINT(*vfork*,*Vfork*)
        _exit(0);
    }
    pthread_exit(NULL);
}

static const struct shape {
    const char *name;
    void (*run)(void);
} shapes[] = {
    {"split", split},           {"sort", sort},
    {"signal", interrupted},    {"deep", deep},
    {"huge", huge_frame},       {"untouched", untouched_frame},
    {"realigned", realigned},   {"clock", clock_reader},
    {"kernel", system_caller},  {"inline", inliner},
    {"sleep", dozer},           {"vfork", spawner},
    {"guarded", guarded_frame},
};

static int64_t duration_ns;

NAMED static void *thread_entry(void *data)
{
    const struct shape *shape = data;
    pthread_setname_np(pthread_self(), shape->name);
    while (cpu_ns() < duration_ns)
        shape->run();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    duration_ns = strtol(argv[1], NULL, 10) * MS;
    signal(SIGUSR1, handler);
    for (int word = 2; word < argc; word++) {
        if (strcmp(argv[word], "wait") == 0 && (puts("ready") < 0 || fflush(stdout) || !getchar()))
            return 1;
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
            pthread_t thread;
            if (strcmp(argv[word], shapes[i].name) == 0 &&
                (pthread_create(&thread, NULL, thread_entry, (void *)&shapes[i]) ||
                 pthread_join(thread, NULL)))
                return 1;
        }
    }
    return 0;
}
