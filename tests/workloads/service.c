// A service that runs until stdin closes, with threads, children and JIT code coming and going.
//
// service [STALL_AT_MS]: `collect` pauses for 1 ms about every 20 ms, and once, at that time, for
// 200 ms in `planted_stall`. Each pause is printed. One thread sleeps throughout, in `night_watch`.
#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static NAMED void planted_stall(void)
{
    compute_for(200 * MS);
}

static NAMED void collect(int stall)
{
    if (stall)
        planted_stall();
    compute_for(1 * MS);
}

static NAMED void *night_watch(void *unused)
{
    pause();
    return unused;
}

static NAMED void *serve(void *unused)
{
    compute_for(3 * MS);
    return unused;
}

// Runs a countdown loop from new code, under a new name.
static void run_jit_code(FILE *map, long number)
{
    static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; // dec rdi; jnz; ret
    enum { BYTES = 4096 };
    unsigned char *page =
        mmap(NULL, BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned char *code = page + number % 256 * 16;
    memcpy(code, loop, sizeof loop);
    fprintf(map, "%lx %zx jitted %ld\n", (unsigned long)code, sizeof loop, number);
    fflush(map);
    ((void (*)(long))code)(6000000);
    munmap(page, BYTES);
}

int main(int argc, char **argv)
{
    int64_t stall_ns = argc > 1 ? now_ns() + strtol(argv[1], NULL, 10) * MS : INT64_MAX;
    char map_path[64];
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(map_path, "w");
    pthread_t thread;
    if (!map || pthread_create(&thread, NULL, night_watch, NULL) != 0)
        return 1;

    for (long round = 0; poll(&(struct pollfd){0, POLLIN, 0}, 1, 10) == 0; round++) {
        pthread_create(&thread, NULL, serve, NULL);
        pthread_join(thread, NULL);
        if (fork() == 0) {
            serve(NULL);
            _exit(0);
        }
        wait(NULL);
        run_jit_code(map, round);

        int64_t start_ns = now_ns();
        int stall = start_ns >= stall_ns;
        collect(stall);
        dprintf(1, "{\"start_ns\": %ld, \"end_ns\": %ld, \"planted\": %d}\n", start_ns, now_ns(),
                stall);
        if (stall)
            stall_ns = INT64_MAX;
    }
    fclose(map);
    return unlink(map_path);
}
