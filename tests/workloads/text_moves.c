// A program that pauses, and moves its code or otherwise defeats a uprobe.
//
// text_moves WHEN [LIBRARY] [wait]. WHEN is `first` (before it is ready), `midway`, `forked`
// (midway, in a child that does the rest) or `never`.
#include "text_mover.h"
#include "workload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#define PAUSES 20

static char **arguments;

NAMED void stop_threads(void)
{
    compute_for(1 * MS);
}

NAMED void collect(void)
{
    stop_threads();
    compute_for(2 * MS);
}

#ifdef __aarch64__
#define BUSY_EXIT(n) "cmp w0, " #n "; b.ne 1f; ret; 1: "
#else
#define BUSY_EXIT(n) "cmp $" #n ", %edi; jne 1f; ret; 1: "
#endif
// More ends than the processor has breakpoints.
__asm__(".text; .type many_ends, @function; many_ends: .cfi_startproc;" BUSY_EXIT(1) BUSY_EXIT(2)
            BUSY_EXIT(3) BUSY_EXIT(4) "ret; .cfi_endproc; .size many_ends, . - many_ends");
void many_ends(int which);

NAMED void serve(void)
{
    for (int64_t end_ns = now_ns() + 8 * MS; now_ns() < end_ns;)
        compute(100000);
}

#ifdef BY_CHECKSUM
extern char __executable_start[], etext[];

static void defeat(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    char byte;
    for (const char *at = __executable_start; at < etext; at++)
        require(read(fd, &byte, 1) == 1 && byte == *at);
}
#elif defined BY_DISCARD // the page that the kernel altered is read afresh from the file
static void defeat(void)
{
    struct text text = {NULL};
    require(dl_iterate_phdr(find_segment, &text) && !madvise(text.start, text.size, MADV_DONTNEED));
}
#elif defined BY_UNPROTECTING
static void defeat(void)
{
    struct text text = {NULL};
    require(dl_iterate_phdr(find_segment, &text) &&
            !mprotect(text.start, text.size, PROT_READ | PROT_WRITE | PROT_EXEC));
}
#elif defined BY_PLUGIN // which is the expression for its path
static void defeat(void)
{
    require(dlopen(BY_PLUGIN, RTLD_NOW));
}
#elif defined BY_NOTHING
static void defeat(void)
{
}
#else
static void defeat(void)
{
    move_text(collect);
}
#endif

static void pause_often(void)
{
    for (int i = 0; i < PAUSES; i++) {
        serve();
        int64_t start_ns = now_ns();
        collect();
        many_ends(i % 5);
        printf("{\"start_ns\": %" PRId64 ", \"end_ns\": %" PRId64 ", \"pid\": %d}\n", start_ns,
               now_ns(), getpid());
    }
    fflush(stdout);
}

static void wait_if(bool waits)
{
    if (waits) {
        puts("ready");
        fflush(stdout);
        getchar();
    }
}

int run(int argc, char **argv)
{
    const char *when = argv[1];
    arguments = argv;
    bool waits = strcmp(argv[argc - 1], "wait") == 0;
    if (strcmp(when, "first") == 0)
        defeat();
    wait_if(waits);
    pause_often();
    int status;
    if (strcmp(when, "forked") == 0 && fork() != 0) {
        require(wait(&status) > 0 && status == 0);
    } else {
        if (strcmp(when, "midway") == 0 || strcmp(when, "forked") == 0)
            defeat();
#ifdef REST_MS
        sleep_for(REST_MS * MS);
#endif
        pause_often();
        if (strcmp(when, "forked") == 0)
            _exit(0);
    }
    wait_if(waits);
    puts("done");
    return 7;
}

#ifndef AS_LIBRARY
int main(int argc, char **argv)
{
    return run(argc, argv);
}
#endif
