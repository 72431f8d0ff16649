// The names and extents of BPF programs, and of other code that the kernel makes as it runs.
// /proc/kallsyms gives no extents, leaves classic filters out, and is soon out of date.
#include "profiler/host/bpf_programs.h"
#include "profiler/session/session.h"

static void *ksymbol_open(struct session *session, G_GNUC_UNUSED GError **error)
{
    return session;
}

static void name_programs(struct stacks *stacks)
{
    g_autoptr(GString) all = bpf_programs_list();
    g_auto(GStrv) lines = g_strsplit(all ? all->str : "", "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        char *at;
        uint64_t start = g_ascii_strtoull(*line, &at, 16), size = g_ascii_strtoull(at, &at, 16);
        stacks_name_kernel_code(stacks, start, size, g_strchug(at));
    }
}

static void on_record(void *session, G_GNUC_UNUSED struct live_thread *thread,
                      const struct record *record)
{
    if (record->type == RECORD_KERNEL_CODE)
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
        .hook = {HOOK_KERNEL_CODE},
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
    .open = ksymbol_open, .start = ksymbol_start, .lost = ksymbol_lost};
