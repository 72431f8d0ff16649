#include "tests/replay/snapshot.h"

#include "profiler/host/remote.h"

struct memory {
    struct host host;
    GArray *starts; // uint64_t
    GVariant *pieces;
};

static GString *answer(struct host *host, const char *question)
{
    const struct memory *memory = (struct memory *)host;
    uint64_t address = g_ascii_strtoull(strrchr(question, ' '), NULL, 16), start;
    guint after = 0;
    for (guint step = 1U << g_bit_storage(memory->starts->len); step; step /= 2)
        if (after + step <= memory->starts->len &&
            g_array_index(memory->starts, uint64_t, after + step - 1) <= address)
            after += step;
    errno = EFAULT;
    if (after == 0)
        return NULL;
    g_autoptr(GVariant) piece = NULL;
    g_variant_get_child(memory->pieces, after - 1, "(t@ay)", &start, &piece);
    size_t size;
    const char *bytes = g_variant_get_fixed_array(piece, &size, 1);
    return address - start < size
               ? g_string_new_len(bytes + (address - start), (gssize)(size - (address - start)))
               : NULL;
}

static struct go_stack judge_goroutine(void *gopark, const struct capture *capture)
{
    const struct binary_symbol *function = gopark;
    return (struct go_stack){capture->ip - function->address < function->size ? GO_MUTEX : GO_TORN,
                             1};
}

static void read_goroutines(pid_t pid, struct binary_symbol symbols[2], GString *lines)
{
    const struct semaphores table = {pid, symbols->address, go_version_find(symbols->name),
                                     .bucket_bytes = 64};
    if (!table.version)
        return;
    struct waiters *waiters = waiters_new(table, judge_goroutine, &symbols[1]);
    struct mutex_waits *waits = mutex_waits_new(0);
    const GArray *seen = waiters_take(waiters, waits, SNAPSHOT_TIME_NS);
    for (guint i = 0; seen && i < seen->len; i++)
        g_string_append_printf(lines, "0x%" PRIx64 "\n",
                               g_array_index(seen, struct sighting, i).lock);
    mutex_waits_free(waits);
    waiters_free(waiters);
}

static bool read_python(void *pid, void *to, __u32 bytes, __u64 address)
{
    return remote_read_memory(GPOINTER_TO_INT(pid), address, to, bytes);
}

// As the kernel does.
static void walk_python(const struct python_layout *layout, pid_t pid, uint64_t thread_pointer,
                        struct capture *capture)
{
    static struct python_stack stack;
    const struct python_walk walk = {layout, &stack, GINT_TO_POINTER(pid)};
    python_begin(&walk, thread_pointer);
    for (int i = 0; i < PYTHON_SEARCH_LIMIT && !python_search(&walk, read_python);)
        i++;
    if (!stack.found_thread)
        return;
    python_read_gil(&walk, read_python);
    while (!python_step(&walk, read_python))
        continue;
    capture->interpreted = (const uint8_t *)&stack;
    capture->interpreted_bytes = python_stack_bytes(&stack);
}

static GArray *find_frames(GVariant *snapshot, const struct frame_reader *reader, void *self,
                           const struct capture *capture)
{
    static struct mapping generated, native = {.binary = (struct binary *)&generated};
    GArray *frames = g_array_new(false, false, sizeof(struct trace_frame));
    g_autoptr(GVariantIter) each = NULL;
    g_variant_get_child(snapshot, SNAPSHOT_FRAMES, "a(tttbb)", &each);
    struct frame_state found = {0}, stored;
    for (gboolean is_return, is_native; g_variant_iter_next(each, "(tttbb)", &stored.pc, &stored.sp,
                                                            &stored.fp, &is_return, &is_native);) {
        found = (struct frame_state){stored.pc ?: found.pc, stored.sp ?: found.sp, stored.fp,
                                     is_return};
        g_array_append_vals(frames,
                            &(struct trace_frame){found.pc, 0, is_return,
                                                  is_native ? &native : &generated, found.sp,
                                                  found.fp},
                            1);
        if (!is_native && reader->step)
            reader->step(self, capture, &found);
    }
    return frames;
}

static void read_frames(GVariant *snapshot, const struct frame_reader *reader, pid_t pid,
                        const GArray *symbols, GString *lines)
{
    struct capture capture = {pid, SNAPSHOT_TIME_NS};
    uint64_t thread_pointer;
    g_autoptr(GVariant) stack = g_variant_get_child_value(snapshot, SNAPSHOT_STACK);
    g_variant_get_child(snapshot, SNAPSHOT_THREAD_POINTER, "t", &thread_pointer);
    g_variant_get_child(snapshot, SNAPSHOT_PC, "t", &capture.registers.value[arch.pc]);
    g_variant_get_child(snapshot, SNAPSHOT_SP, "t", &capture.registers.value[arch.sp]);
    capture.registers.known = REGISTER_BIT(arch.pc) | REGISTER_BIT(arch.sp);
    capture.stack = g_variant_get_fixed_array(stack, &capture.stack_bytes, 1);

    void *self = reader->open(pid, symbols);
    if (reader == &python_reader && python_frames_layout(self))
        walk_python(python_frames_layout(self), pid, thread_pointer, &capture);
    g_autoptr(GArray) frames = find_frames(snapshot, reader, self, &capture);
    g_autoptr(GArray) result = g_array_new(false, false, sizeof(struct source_frame));
    reader->translate(self, &(struct translation){&capture, (struct trace_frame *)frames->data,
                                                  frames->len, STACK_WHOLE, result});
    for (guint i = 0; i < result->len; i++) {
        const struct source_frame *frame = &g_array_index(result, struct source_frame, i);
        if (frame->function)
            g_string_append_printf(lines, "%s\t%s\t%d\n", frame->function->name,
                                   frame->function->file ?: "", frame->line);
    }
    if (reader->obstacle(self))
        g_string_append_printf(lines, "%s\n", reader->obstacle(self));
    reader->free(self);
}

void snapshot_read(GVariant *snapshot, pid_t pid, GString *lines)
{
    const char *runtime;
    g_autoptr(GVariantIter) each = NULL;
    g_variant_get_child(snapshot, SNAPSHOT_RUNTIME, "&s", &runtime);
    g_variant_get_child(snapshot, SNAPSHOT_SYMBOLS, "a(stt)", &each);
    g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct binary_symbol));
    for (struct binary_symbol one = {0};
         g_variant_iter_next(each, "(&stt)", &one.name, &one.address, &one.size);)
        g_array_append_val(symbols, one);
    if (snapshot_reader(runtime))
        read_frames(snapshot, snapshot_reader(runtime), pid, symbols, lines);
    else if (symbols->len == 2)
        read_goroutines(pid, (struct binary_symbol *)symbols->data, lines);
}

void snapshot_play(GVariant *snapshot, GString *lines)
{
    g_autoptr(GArray) starts = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GVariant) pieces = g_variant_get_child_value(snapshot, SNAPSHOT_MEMORY);
    g_array_set_size(starts, g_variant_n_children(pieces));
    for (guint i = 0; i < starts->len; i++)
        g_variant_get_child(pieces, i, "(tay)", &g_array_index(starts, uint64_t, i), NULL);
    struct memory memory = {{answer}, starts, pieces};
    struct host *before = host_use(&memory.host);
    snapshot_read(snapshot, 1, lines);
    host_use(before);
}
