// Has the kernel read a process's Python frames, and marks each sample that waits for its GIL or
// holds it.
#include "profiler/notes.h"
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/cpython/python_frames.h"

struct gil {
    struct session *session;
    struct live_process *process;
    struct coverage coverage;
    uint64_t named; // the last that was given its name
};

static void *gil_open(const struct client_target *target)
{
    const struct python_layout *layout = python_frames_layout(target->reader);
    struct writer *writer = session_writer(target->session);
    const struct process *row = &target->process->row;
    // A fork that has gone already has no layout here, and still has its parent's in the kernel.
    bool can_read = session_describe_python(target->session, (pid_t)row->pid, layout);
    if (!layout)
        return NULL;
    if (!can_read) {
        writer_add_note(writer, &note_names_runtime, 0, NONE, row->runtime,
                        NOTE_TEXT("reason", "its own are read in the kernel, by the bpf engine"));
        return NULL;
    }
    struct gil self = {
        target->session, target->process, {0, row->id, SOURCE_RUNTIME_LOCKS, EVIDENCE_SAMPLED}};
    writer_cover(writer, &self.coverage, row->start_ns);
    return g_memdup2(&self, sizeof self);
}

static void gil_inspect(void *data, const struct capture *capture, struct sample *row)
{
    struct gil *self = data;
    struct python_head head;
    if (!python_frames_head(capture, &head) || !head.gil)
        return;
    bool is_part = row->address - head.gil < PYTHON_GIL_BYTES;
    if (head.holds_gil && row->wait == WAIT_NONE && (is_part || !row->address))
        row->address = head.gil;
    if (!wait_is_in_futex(row->wait) || !is_part)
        return;
    row->wait = WAIT_OWNED;
    row->address = head.gil;
    if (self->named != head.gil)
        writer_put(session_writer(self->session), TABLE_LOCK_NAME,
                   &(struct lock_name){self->process->row.id, head.gil, LOCK_NAME_GIL});
    self->named = head.gil;
}

static void gil_close(void *data, int64_t end_ns G_GNUC_UNUSED, bool is_alive G_GNUC_UNUSED,
                      int64_t deadline_ns G_GNUC_UNUSED)
{
    struct gil *self = data;
    session_describe_python(self->session, (pid_t)self->process->row.pid, NULL);
    g_free(self);
}

const struct client_class python_client = {
    .reader = &python_reader, .open = gil_open, .inspect = gil_inspect, .close = gil_close};
