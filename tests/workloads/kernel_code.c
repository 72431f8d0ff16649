// Runs code that the kernel compiles: a BPF program that is there when it says "ready", two that
// come and go later, and a classic filter, which has no name. They see only its own packets.
#include "workload.h"

#include <linux/bpf.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LENGTH 1500
#define TURN_NS (150 * MS)

static int load(const char *name)
{
    static struct bpf_insn code[LENGTH] = {
        {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1}}; // the packet's length
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){BPF_ALU | BPF_MUL | BPF_K, BPF_REG_0, .imm = 12345};
    code[LENGTH - 1] = (struct bpf_insn){BPF_JMP | BPF_EXIT};
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insn_cnt = LENGTH;
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "";
    snprintf(attr.prog_name, sizeof attr.prog_name, "%s", name);
    int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
    if (fd < 0) {
        puts("refused");
        exit(0);
    }
    return fd;
}

static inline __attribute__((always_inline)) void filter_with(int option, void *value, size_t size)
{
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends) != 0 ||
        setsockopt(ends[1], SOL_SOCKET, option, value, size) != 0)
        exit(3);
    for (int64_t end_ns = cpu_ns() + TURN_NS; cpu_ns() < end_ns;) {
        send(ends[0], &byte, 1, 0);
        recv(ends[1], &byte, 1, 0);
    }
    close(ends[0]);
    close(ends[1]);
}

#define RUNNER(name)                                                                               \
    NAMED void name(int fd)                                                                        \
    {                                                                                              \
        filter_with(SO_ATTACH_BPF, &fd, sizeof fd);                                                \
    }
RUNNER(run_early)
RUNNER(run_late)
RUNNER(run_last)

NAMED void run_classic(void)
{
    static struct sock_filter code[LENGTH] = {BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0)};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 12345);
    code[LENGTH - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
    filter_with(SO_ATTACH_FILTER, &(struct sock_fprog){LENGTH, code}, sizeof(struct sock_fprog));
}

int main(void)
{
    int early = load("early");
    puts("ready");
    fflush(stdout);
    getchar();
    run_early(early);
    sleep_for(300 * MS); // for the kernel's names to be read
    int late = load("late");
    run_late(late);
    close(late);
    sleep_for(200 * MS); // for its memory to be freed, and used again
    run_last(load("last"));
    run_classic();
    return 0;
}
