// The names and extents of BPF programs, and of other code that the kernel makes as it runs.
// /proc/kallsyms gives no extents, leaves classic filters out, and is soon out of date.
#include "profiler/session/session.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTION_LIMIT 256 // the kernel's, for one program

static void *ksymbol_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    return session;
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

// Spells the names as the kernel does, except that it keeps only the start of a program's own.
static void name_program(struct stacks *stacks, int fd)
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
    for (size_t i = 0; i < FUNCTION_LIMIT && starts[i]; i++) {
        g_autofree char *name =
            g_strdup_printf("bpf_prog_%016" G_GINT64_MODIFIER "x%s%.*s", GUINT64_FROM_BE(tags[i]),
                            info.name[0] ? "_" : "", (int)sizeof info.name, info.name);
        stacks_name_kernel_code(stacks, starts[i], sizes[i], name);
    }
}

static void name_programs(struct stacks *stacks)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    while (bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0) {
        attr.prog_id = attr.next_id; // which is also where the next search starts
        attr.next_id = 0;
        int fd = bpf(BPF_PROG_GET_FD_BY_ID, &attr);
        if (fd >= 0) {
            name_program(stacks, fd);
            close(fd);
        }
    }
}

static void on_record(void *session, G_GNUC_UNUSED struct live_thread *thread,
                      const struct record *record)
{
    if (record->type == PERF_RECORD_KSYMBOL)
        stacks_name_kernel_code(session_stacks(session), record->symbol.start, record->symbol.size,
                                record->symbol.is_gone ? NULL : record->symbol.name);
}

// Without news of what is unloaded, no name could be trusted.
static void on_toggled(void *session, bool on, G_GNUC_UNUSED int64_t time_ns)
{
    if (on)
        name_programs(session_stacks(session));
}

static bool ksymbol_start(void *session, G_GNUC_UNUSED GError **error)
{
    const struct listener_options options = {
        .name = "the kernel's new code",
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .ksymbol = 1},
        .stream = STREAM_TASKS,
        .every_cpu = true,
        .record = on_record,
        .toggled = on_toggled,
        .data = session,
    };
    session_listen(session, &options, NULL);
    return true;
}

static void ksymbol_lost(void *session, enum stream stream, G_GNUC_UNUSED struct span gap)
{
    if (stream == STREAM_TASKS)
        stacks_name_kernel_code(session_stacks(session), 0, UINT64_MAX, NULL);
}

const struct source_class ksymbol_source = {
    .name = "kernel symbols", .open = ksymbol_open, .start = ksymbol_start, .lost = ksymbol_lost};
