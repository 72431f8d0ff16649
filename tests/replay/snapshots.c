// snapshots FILE: prints what its runtime's reader makes of a snapshot.
// snapshots FILE RUNTIME PID TID THREAD-POINTER: first takes it, of a sleeping thread.
#include "profiler/host/remote.h"
#include "profiler/runtimes/go/go_program.h"
#include "profiler/sources/task_files.h"
#include "profiler/stacks/unwind.h"
#include "profiler/stacks/unwind_dwarf.h"
#include "tests/replay/snapshot.h"

#include <stdio.h>

#define STACK_BYTES 65536
#define FRAME_LIMIT 256
#define NAME_BYTES 256

struct watcher {
    struct host host;
    GTree *bytes; // by address
    bool has_sources;
};

// Of a script's source, only where its lines end is kept.
static void observe(struct host *host, const char *question, const GString *answer)
{
    const struct watcher *watcher = (struct watcher *)host;
    uint64_t address = g_ascii_strtoull(strrchr(question, ' '), NULL, 16);
    for (size_t i = 0; answer && i < answer->len; i++) {
        char byte = answer->str[i];
        bool is_source = watcher->has_sources && answer->len > NAME_BYTES;
        g_tree_insert(watcher->bytes, GSIZE_TO_POINTER(address + i),
                      GINT_TO_POINTER(is_source && byte && byte != '\n' ? ' ' : byte));
    }
}

static int compare_addresses(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

static GVariant *pack_memory(GTree *bytes)
{
    GVariantBuilder pieces = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(tay)"));
    g_autoptr(GString) run = g_string_new(NULL);
    for (GTreeNode *node = g_tree_node_first(bytes), *next; node; node = next) {
        uint64_t end = GPOINTER_TO_SIZE(g_tree_node_key(node)) + 1;
        g_string_append_c(run, (char)GPOINTER_TO_INT(g_tree_node_value(node)));
        next = g_tree_node_next(node);
        if (next && GPOINTER_TO_SIZE(g_tree_node_key(next)) == end)
            continue;
        g_variant_builder_add(
            &pieces, "(t@ay)", end - run->len,
            g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, run->str, run->len, 1));
        g_string_truncate(run, 0);
    }
    return g_variant_builder_end(&pieces);
}

static void add_symbols(GArray *symbols, const struct mapping *mapping, const char *pattern)
{
    g_autoptr(GArray) found = binary_find_symbols(mapping->binary, pattern);
    for (guint i = 0; i < found->len; i++)
        g_array_index(found, struct binary_symbol, i).address += mapping->bias;
    g_array_append_vals(symbols, found->data, found->len);
}

// In the largest mapping that has any.
static GArray *find_symbols(const struct space *space, const struct frame_reader *reader,
                            GPtrArray *texts)
{
    const char *const *patterns =
        reader ? reader->symbols : (const char *[]){"runtime.gopark", NULL};
    GArray *symbols = g_array_new(false, false, sizeof(struct binary_symbol));
    const struct mapping *mapping, *best = &(struct mapping){0};
    for (size_t i = 0; (mapping = space_mapping(space, i)); i++) {
        if (mapping->binary && mapping->end - mapping->start > best->end - best->start)
            add_symbols(symbols, mapping, patterns[0]);
        best = symbols->len ? mapping : best;
        g_array_set_size(symbols, 0);
    }
    g_assert(best->binary);
    if (!reader) {
        g_ptr_array_add(texts, go_program_version(best->binary));
        const struct binary_symbol table = {
            texts->pdata[0], go_program_semaphores(best->binary).address + best->bias};
        g_array_append_val(symbols, table);
    }
    for (size_t i = 0; patterns[i]; i++)
        add_symbols(symbols, best, patterns[i]);
    return symbols;
}

// Cuts the copy of the stack at the last frame, beyond which the environment may lie.
static GVariant *pack_frames(struct space *space, const struct frame_reader *reader,
                             const GArray *symbols, pid_t pid, struct capture *capture)
{
    static struct trace_frame frames[FRAME_LIMIT];
    struct unwinding found = {frames, FRAME_LIMIT};
    struct unwind_dwarf *dwarf = unwind_dwarf_new(false);
    void *self = reader->open(pid, symbols);
    space_set_reader(space, reader, self);
    unwind(dwarf, space, capture, &found);
    GVariantBuilder packed = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(tttbb)"));
    bool is_stepped = false;
    for (const struct trace_frame *frame = frames; frame < frames + found.count; frame++) {
        bool is_native = frame->mapping && frame->mapping->binary;
        g_variant_builder_add(&packed, "(tttbb)", is_stepped ? 0 : frame->pc,
                              is_stepped ? 0 : frame->sp, frame->fp, frame->is_return, is_native);
        struct frame_state state = {frame->pc, frame->sp, frame->fp, frame->is_return};
        is_stepped =
            !is_native && reader->step && reader->step(self, capture, &state) == READER_STEPPED;
    }
    capture->stack_bytes = frames[found.count - 1].sp - frames[0].sp;
    space_set_reader(space, NULL, NULL);
    reader->free(self);
    unwind_dwarf_free(dwarf);
    return g_variant_builder_end(&packed);
}

static GVariant *take(const char *runtime, pid_t pid, pid_t tid, uint64_t thread_pointer)
{
    static uint8_t stack[STACK_BYTES];
    const struct frame_reader *reader = snapshot_reader(runtime);
    struct stacks *stacks = stacks_new(NULL, NULL, CALL_GRAPH_DWARF); // nothing is named or written
    struct space *space = space_new(stacks, pid, 1);
    space_read_maps(space, NULL, NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) symbols = find_symbols(space, reader, texts);
    GVariantBuilder packed = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(stt)"));
    for (guint i = 0; i < symbols->len; i++) {
        const struct binary_symbol *one = &g_array_index(symbols, struct binary_symbol, i);
        g_variant_builder_add(&packed, "(stt)", one->name, one->address, one->size);
    }
    struct capture capture = {tid, SNAPSHOT_TIME_NS, .stack = stack};
    const uint64_t *registers = capture.registers.value;
    while (reader && !capture.stack_bytes) {
        task_registers(pid, tid, &capture.registers);
        capture.stack_bytes = remote_copy(pid, registers[arch.sp], stack, sizeof stack);
    }
    GVariant *frames = reader ? pack_frames(space, reader, symbols, pid, &capture)
                              : g_variant_new("a(tttbb)", NULL);
    g_autoptr(GVariant) bare = g_variant_ref_sink(
        g_variant_new("(sa(stt)ttt@ay@a(tttbb)a(tay))", runtime, &packed, thread_pointer,
                      registers[arch.pc], registers[arch.sp],
                      g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, stack, capture.stack_bytes, 1),
                      frames, NULL));
    space_free(space);
    stacks_free(stacks);

    g_autoptr(GTree) bytes = g_tree_new(compare_addresses);
    g_autoptr(GString) unused = g_string_new(NULL);
    struct watcher watcher = {{.observe = observe}, bytes, reader == &v8_reader};
    host_use(&watcher.host);
    snapshot_read(bare, pid, unused);
    host_use(NULL);
    GVariantBuilder whole = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(SNAPSHOT_TYPE));
    for (enum snapshot_part part = 0; part < SNAPSHOT_MEMORY; part++) {
        g_autoptr(GVariant) value = g_variant_get_child_value(bare, part);
        g_variant_builder_add_value(&whole, value);
    }
    g_variant_builder_add_value(&whole, pack_memory(bytes));
    return g_variant_ref_sink(g_variant_builder_end(&whole));
}

static int fail(const char *message)
{
    fprintf(stderr, "snapshots: %s\n", message);
    return 1;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc != 2 && argc != 6)
        return fail("usage: snapshots FILE [RUNTIME PID TID THREAD-POINTER]");
    if (argc == 6) {
        g_autoptr(GVariant) taken =
            take(argv[2], (pid_t)g_ascii_strtoll(argv[3], NULL, 10),
                 (pid_t)g_ascii_strtoll(argv[4], NULL, 10), g_ascii_strtoull(argv[5], NULL, 10));
        if (!g_file_set_contents(argv[1], g_variant_get_data(taken),
                                 (gssize)g_variant_get_size(taken), &error))
            return fail(error->message);
    }
    g_autoptr(GMappedFile) file = g_mapped_file_new(argv[1], false, &error);
    if (!file)
        return fail(error->message);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autoptr(GVariant) snapshot =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(SNAPSHOT_TYPE), bytes, false));
    g_autoptr(GString) lines = g_string_new(NULL);
    snapshot_play(snapshot, lines);
    fputs(lines->str, stdout);
    return 0;
}
