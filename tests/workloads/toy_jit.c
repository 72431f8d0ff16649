// Runs generated code and describes it in a perf map. Each argument is a step:
//   anon, memfd   put the code in new memory of that kind
//   frameless     make it a loop that sets up no frame
//   name=TEXT     append an entry for the code to the map
//   line=TEXT     append any line
//   truncate      empty the map
//   run=MS        run the code for that much CPU time, and print when
//   wait          say "ready" and wait for a line of input
// It prints its pid first.
#include "workload.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char count_down[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
static const char bare_count_down[] = "\x48\xff\xcf\x75\xfb\xc3";
static void (*code)(long);

static void generate(int fd)
{
    if (fd >= 0 && ftruncate(fd, sizeof count_down) != 0)
        exit(1);
    void *memory = mmap(NULL, sizeof count_down, PROT_READ | PROT_WRITE | PROT_EXEC,
                        fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    if (memory == MAP_FAILED)
        exit(1);
    code = memcpy(memory, count_down, sizeof count_down);
}

static void write_map(const char *mode, const char *prefix, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, mode);
    if (!map || fprintf(map, "%s%s\n", prefix, text) < 0 || fclose(map) != 0)
        exit(1);
}

NAMED static void run_generated(int64_t duration_ns)
{
    int64_t start_ns = now_ns();
    for (int64_t end_ns = cpu_ns() + duration_ns; code && cpu_ns() < end_ns;)
        code(1000000);
    printf("{\"start_ns\": %ld, \"end_ns\": %ld}\n", start_ns, now_ns());
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    printf("{\"pid\": %d}\n", getpid());
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i], *text = strchrnul(step, '=') + 1;
        char range[64];
        snprintf(range, sizeof range, "%lx %zx ", (unsigned long)code, sizeof count_down);
        if (strcmp(step, "anon") == 0 || strcmp(step, "memfd") == 0)
            generate(*step == 'm' ? memfd_create("code", 0) : -1);
        else if (strcmp(step, "frameless") == 0 && code)
            memcpy(code, bare_count_down, sizeof bare_count_down);
        else if (strncmp(step, "name=", 5) == 0 || strncmp(step, "line=", 5) == 0)
            write_map("a", *step == 'n' ? range : "", text);
        else if (strcmp(step, "truncate") == 0)
            write_map("w", "", "");
        else if (strncmp(step, "run=", 4) == 0)
            run_generated(strtol(text, NULL, 10) * MS);
        else if (strcmp(step, "wait") != 0 || puts("ready") < 0 || !getchar())
            return 2;
    }
    return 0;
}
