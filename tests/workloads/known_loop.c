// Usage: known_loop MILLIONS. Runs that many million instructions: three quarters of them in
// long_loop, and the rest in short_loop.
#include <stdint.h>
#include <stdlib.h>

#ifdef __aarch64__
#define TURN "1: subs %0, %0, #1\n b.ne 1b"
#else
#define TURN "1: sub $1, %0\n jne 1b"
#endif

#define RUN(instructions)                                                                          \
    do {                                                                                           \
        uint64_t turns = (instructions) / 2;                                                       \
        __asm__ volatile(TURN : "+r"(turns) : : "cc");                                             \
    } while (0)

__attribute__((noinline)) static void long_loop(uint64_t instructions)
{
    RUN(instructions / 4 * 3);
}

__attribute__((noinline)) static void short_loop(uint64_t instructions)
{
    RUN(instructions / 4);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    uint64_t instructions = strtoull(argv[1], NULL, 10) * 1000000;
    long_loop(instructions);
    short_loop(instructions);
    return 0;
}
