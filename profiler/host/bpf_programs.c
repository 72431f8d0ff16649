#include "profiler/host/bpf_programs.h"

#include "profiler/host/host.h"

#include <inttypes.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTION_LIMIT 256 // the kernel's, for one program

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

// Spells the names as the kernel does, except that it keeps only the start of a program's own.
static void list_program(GString *lines, int fd)
{
    uint64_t starts[FUNCTION_LIMIT] = {0};
    uint32_t sizes[FUNCTION_LIMIT] = {0};
    uint64_t tags[FUNCTION_LIMIT] = {0};
    struct bpf_prog_info info = {
        .nr_jited_ksyms = FUNCTION_LIMIT,
        .jited_ksyms = (uintptr_t)starts,
        .nr_jited_func_lens = FUNCTION_LIMIT,
        .jited_func_lens = (uintptr_t)sizes,
        .nr_prog_tags = FUNCTION_LIMIT,
        .prog_tags = (uintptr_t)tags,
    };
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.info.bpf_fd = fd;
    attr.info.info_len = sizeof info;
    attr.info.info = (uintptr_t)&info;
    if (bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) != 0)
        return;
    for (size_t i = 0; i < FUNCTION_LIMIT && starts[i]; i++)
        g_string_append_printf(
            lines, "%" PRIx64 " %" PRIx32 " bpf_prog_%016" G_GINT64_MODIFIER "x%s%.*s\n", starts[i],
            sizes[i], GUINT64_FROM_BE(tags[i]), info.name[0] ? "_" : "", (int)sizeof info.name,
            info.name);
}

static GString *list_programs(void)
{
    GString *lines = g_string_new(NULL);
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    while (bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0) {
        attr.prog_id = attr.next_id; // which is also where the next search starts
        attr.next_id = 0;
        int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
        if (fd >= 0) {
            list_program(lines, fd);
            close(fd);
        }
    }
    return lines;
}

GString *bpf_programs_list(void)
{
    return HOST_TEXT(list_programs(), "BPF programs");
}
