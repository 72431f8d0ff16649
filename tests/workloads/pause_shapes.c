// Usage: pause_shapes SHAPE COUNT [wait]
// Calls the function pause_SHAPE COUNT times, in turn on the main thread, on a thread made at the
// start and on a new thread, and prints when each call began and ended. With `wait`, it prints
// "ready" and waits for a line once the first thread is made.
#include "workload.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LENGTH (2 * MS)

static volatile long sink;
static __thread jmp_buf escape;

NAMED static void work(int64_t duration_ns)
{
    compute_for(duration_ns);
}

NAMED static void pause_plain(int turn)
{
    work(LENGTH);
    sink = turn;
}

NAMED static void pause_recursive(int turn)
{
    work(LENGTH / 8);
    if (turn < 3 << 20)
        pause_recursive(turn + (1 << 20));
    work(LENGTH / 8);
    sink++;
}

// `work` has other callers, whose returns must not end it.
NAMED static void pause_tail(int turn)
{
    sink = turn;
    work(LENGTH);
}

NAMED static void pause_library_tail(int turn)
{
    sink = turn;
    usleep(LENGTH / US);
}

// Its caller jumps to it, so that it returns to that one's caller.
NAMED static void pause_jumped_to(int turn)
{
    sink = turn + 1;
    usleep(LENGTH / US);
}

NAMED static void jump_to_pause(int turn)
{
    pause_jumped_to(turn + 2);
}

// In pause_library.c, if it is linked.
void pause_imported(int turn) __attribute__((weak));

static void (*volatile next_step)(int64_t) = work;

NAMED static void pause_pointer_tail(int turn)
{
    sink = turn;
    next_step(LENGTH);
}

NAMED __attribute__((cold)) static void rarely(void)
{
    sink++;
}

// Half of its calls return from its cold part.
NAMED static void pause_cold(int turn)
{
    if (turn % 2) {
        rarely();
        work(LENGTH);
        rarely();
        return;
    }
    work(LENGTH);
    sink++;
}

// Loops back to its first instruction, and then leaves by a conditional tail call or by a return.
// The 0xc3 in the `mov` is a `ret` to whatever does not decode.
void pause_assembly(int turn), pause_undecodable(int turn);
NAMED static void work_for_assembly(void)
{
    work(LENGTH);
    sink++;
}
#ifdef __aarch64__
void pause_exclusive(int turn);
// The first has a constant that looks like a `ret`. The second has a table that does.
__asm__(".pushsection .text\n"
        ".type pause_assembly, %function\n"
        "pause_assembly:\n"
        "    add w0, w0, #0x100, lsl #12\n"
        "    tbz w0, #22, pause_assembly\n"
        "    ldr w1, 2f\n"
        "    eor w1, w1, #0x3c0\n"
        "    tst w1, #0xffff\n"
        "    b.ne 1f\n"
        "    and w0, w0, #1\n"
        "    cbnz w0, work_for_assembly\n"
        "    stp x29, x30, [sp, #-16]!\n"
        "    bl work_for_assembly\n"
        "    ldp x29, x30, [sp], #16\n"
        "    ret\n"
        "1:  udf #0\n"
        "2:  .word 0xd65f03c0\n"
        ".size pause_assembly, . - pause_assembly\n"
        ".type pause_undecodable, %function\n"
        "pause_undecodable:\n"
        "    adr x1, 2f\n"
        "    ldrh w1, [x1]\n"
        "    cmp w1, #0x3c0\n"
        "    b.eq work_for_assembly\n"
        "    b abort\n"
        "2:  .word 0xd65f03c0\n"
        ".size pause_undecodable, . - pause_undecodable\n"
        // A probe on its jump to its entry would keep it in its loop for ever.
        ".type pause_exclusive, %function\n"
        "pause_exclusive:\n"
        "    mov x3, sp\n"
        "1:  ldxr x1, [x3]\n"
        "    cbz x3, pause_exclusive\n"
        "    stxr w2, x1, [x3]\n"
        "    cbnz w2, 1b\n"
        "    b work_for_assembly\n"
        ".size pause_exclusive, . - pause_exclusive\n"
        ".popsection");
#else
__asm__(".pushsection .text\n"
        ".type pause_assembly, @function\n"
        "pause_assembly:\n"
        "    add $0x40000000, %edi\n"
        "    mov $0xc3c3c3c3, %eax\n"
        "    jnc pause_assembly\n"
        "    cmp $0xc3c3c3c3, %eax\n"
        "    jne abort\n"
        "    test $1, %edi\n"
        "    jnz work_for_assembly\n"
        "    push %rbx\n"
        "    call work_for_assembly\n"
        "    pop %rbx\n"
        "    ret\n"
        ".size pause_assembly, . - pause_assembly\n"
        // Data where an instruction should be.
        ".type pause_garbled, @function\n"
        "pause_garbled:\n"
        "    jmp 1f\n"
        "    .byte 0xb8\n"
        "1:  nop; nop; nop; nop; ret\n"
        ".size pause_garbled, . - pause_garbled\n"
        // The same in a function that is called.
        ".type pause_undecodable, @function\n"
        "pause_undecodable:\n"
        "    jmp 1f\n"
        "    .byte 0xb8\n"
        "1:  jmp work_for_assembly\n"
        "    nop; nop; nop; nop\n"
        ".size pause_undecodable, . - pause_undecodable\n"
        ".popsection");
#endif

NAMED static void pause_jumping(int turn)
{
    work(LENGTH);
    if (turn % 2 == 0)
        longjmp(escape, 1);
}

NAMED static void gather_threads(void)
{
    work(3 * MS);
    sink++;
}

// Its sync phase is neither its first part nor its last.
NAMED static void pause_phased(int turn)
{
    work(2 * MS);
    int64_t start_ns = now_ns();
    gather_threads();
    sink = now_ns() - start_ns;
    printf("{\"turn\": %d, \"sync_ns\": %ld}\n", turn, sink);
    work(1 * MS);
    sink++;
}

static const char *shape;
static void (*volatile by_pointer)(int);

// The calls are direct ones, so that their return addresses can be found in the code.
NAMED static void call_shape(int turn)
{
#define TRY(name)                                                                                  \
    if (strcmp(shape, #name) == 0) {                                                               \
        pause_##name(turn);                                                                        \
    }
    TRY(plain) TRY(recursive) TRY(tail) TRY(library_tail) TRY(pointer_tail) TRY(cold);
    TRY(assembly) TRY(jumping) TRY(phased) TRY(undecodable) TRY(imported);
#ifdef __aarch64__
    TRY(exclusive);
#endif
    if (strcmp(shape, "jumped_to") == 0)
        jump_to_pause(turn);
    if (by_pointer)
        by_pointer(turn);
    sink++;
}

NAMED static void *take_turn(void *turn)
{
    if (setjmp(escape))
        return NULL;
    int64_t start_ns = now_ns();
    call_shape((int)(intptr_t)turn);
    printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 "}\n", start_ns, now_ns());
    return NULL;
}

static sem_t go, done;
static void *shared_turn;

static void *serve(void *unused)
{
    for (;;) {
        sem_wait(&go);
        take_turn(shared_turn);
        sem_post(&done);
    }
    return unused;
}

static void run_turn(void *turn, int where, bool in_pairs)
{
    pthread_t thread;
    shared_turn = turn;
    if (where == 1 || in_pairs)
        sem_post(&go);
    if (where == 2) {
        if (pthread_create(&thread, NULL, take_turn, turn) != 0)
            exit(3);
        pthread_join(thread, NULL);
    } else if (where == 0 || in_pairs) {
        take_turn(turn);
    }
    if (where == 1 || in_pairs)
        sem_wait(&done);
}

static void run_in_child(void *turn)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        take_turn(turn);
        fflush(stdout);
        _exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        exit(3);
}

// Further shapes are `pairs` (pause_plain on two threads at once), `forked` (pause_plain in a
// child), `indirect` (pause_library_tail through a pointer), and the path of a library with
// pause_shared.
int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    bool in_pairs = strcmp(argv[1], "pairs") == 0, forks = strcmp(argv[1], "forked") == 0;
    shape = in_pairs || forks ? "plain" : argv[1];
    pthread_t server;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    pthread_create(&server, NULL, serve, NULL);
    if (argc > 3) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (strcmp(shape, "indirect") == 0)
        by_pointer = pause_library_tail;
    if (strchr(shape, '/'))
        by_pointer = (void (*)(int))dlsym(dlopen(shape, RTLD_NOW), "pause_shared");

    for (intptr_t turn = 0; turn < atoi(argv[2]); turn++) {
        if (forks)
            run_in_child((void *)turn);
        else
            run_turn((void *)turn, (int)(turn % 3), in_pairs);
        work(1 * MS);
        sleep_for(2 * MS);
    }
    return 0;
}
