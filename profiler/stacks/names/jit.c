#include "profiler/stacks/names/jit.h"

#include "profiler/host/clock.h"
#include "profiler/host/map_file.h"
#include "profiler/notes.h"
#include "profiler/stacks/names/names.h"
#include "profiler/stacks/names/perf_map.h"

#define POLL_NS 5000000
// In megabytes: how much of a map is read while the recorder waits, and how much at the end.
#define READS_AT_FLUSH 8
#define READS_AT_END 256
// Each frame that waits for a name is looked up again whenever the map grows.
#define WAITING_LIMIT 100000
#define WAITING_AT_ONCE_LIMIT 1000 // more than this are looked up only at a flush

struct waiting_frame {
    uint64_t address;
    uint32_t frame_id, module_id;
};

struct jit {
    struct space *space;
    struct code *code;
    uint32_t generation;
    struct map_file *file;
    struct perf_map *map;
    // Stacks arrive late, so text waits here until they have caught up with its writing.
    struct map_text ahead;
    int64_t polled_ns;
    GArray *waiting; // struct waiting_frame
    GArray *unnamed; // the addresses of the latest of them, until they are taken; or NULL
    bool has_file, has_entries, has_grown, was_refused;
};

struct jit *jit_new(struct space *space)
{
    struct jit *jit = g_new0(struct jit, 1);
    jit->space = space;
    jit->code = code_new(CODE_JIT, "[jit]", NULL);
    jit->file = map_file_new(space->pid, space->task);
    jit->map = perf_map_new();
    jit->ahead.text = g_string_new(NULL);
    jit->waiting = g_array_new(false, false, sizeof(struct waiting_frame));
    return jit;
}

void jit_free(struct jit *jit)
{
    if (!jit)
        return;
    code_unref(jit->code);
    map_file_free(jit->file);
    perf_map_free(jit->map);
    g_string_free(jit->ahead.text, true);
    g_array_unref(jit->waiting);
    g_clear_pointer(&jit->unnamed, g_array_unref);
    g_free(jit);
}

struct code *jit_code(const struct jit *jit)
{
    return jit->code;
}

static void warn(const struct jit *jit, const struct note_type *type, const char *reason)
{
    names_warn(jit->space->stacks->names, type, jit->space->process_id, map_file_path(jit->file),
               reason);
}

static void read_ahead(struct jit *jit)
{
    g_autoptr(GError) error = NULL;
    if (!map_file_read(jit->file, &jit->ahead, &error) && !jit->was_refused) {
        jit->was_refused = true;
        warn(jit, &note_names_map_refused, error->message);
    }
    if (jit->ahead.restarts)
        perf_map_restart(jit->map);
}

static bool write_name(struct jit *jit, const struct waiting_frame *frame)
{
    const char *raw_name = perf_map_find(jit->map, frame->address);
    if (!raw_name)
        return false;
    g_autoptr(GString) name = g_string_new(raw_name);
    if (jit->space->tidy)
        jit->space->tidy(name, jit->space->tidy_data);
    names_write(jit->space->stacks->names, frame->frame_id, frame->module_id,
                &(struct frame_text){name->len ? name->str : raw_name, raw_name}, 0);
    return true;
}

static void name_waiting(struct jit *jit)
{
    if (!jit->has_grown || jit->ahead.is_partial) // a later line may yet overrule this name
        return;
    jit->has_grown = false;
    for (size_t i = jit->waiting->len; i-- > 0;)
        if (write_name(jit, &g_array_index(jit->waiting, struct waiting_frame, i)))
            g_array_remove_index_fast(jit->waiting, i);
}

static void take_change(struct jit *jit, const struct perf_map_change *change)
{
    jit->has_entries = true;
    if (change->bad_lines)
        warn(jit, &note_names_map_corrupt, NULL);
    if (change->overflowed)
        warn(jit, &note_names_map_too_large, NULL);
    if (change->renamed) {
        jit->generation++;
        code_forget(jit->code);
    }
}

static void apply_ahead(struct jit *jit)
{
    GString *text = jit->ahead.text;
    if (text->len == 0)
        return;
    struct perf_map_change change = {0};
    perf_map_feed(jit->map, text->str, text->len, &change);
    g_string_truncate(text, 0);
    jit->has_file = jit->has_grown = true;
    take_change(jit, &change);
}

void jit_add_name(struct jit *jit, uint64_t start, uint32_t size, const char *name)
{
    if (jit->has_file || size == 0 || size >= UINT64_MAX - start)
        return;
    if (!name)
        name_waiting(jit);
    struct perf_map_change change = {0};
    perf_map_add(jit->map, start, start + size, name, &change);
    jit->has_grown |= name != NULL;
    take_change(jit, &change);
}

GArray *jit_take_unnamed(struct jit *jit)
{
    if (jit->has_file || jit->ahead.text->len)
        g_clear_pointer(&jit->unnamed, g_array_unref);
    return g_steal_pointer(&jit->unnamed);
}

static void wait_for_name(struct jit *jit, const struct waiting_frame *frame)
{
    if (jit->waiting->len < WAITING_LIMIT)
        g_array_append_vals(jit->waiting, frame, 1);
    if (!jit->unnamed)
        jit->unnamed = g_array_new(false, false, sizeof(uint64_t));
    if (jit->unnamed->len < WAITING_AT_ONCE_LIMIT)
        g_array_append_val(jit->unnamed, frame->address);
}

void jit_advance(struct jit *jit, int64_t time_ns)
{
    if (jit->ahead.text->len == 0 && time_ns - jit->polled_ns >= POLL_NS) {
        // Stacks come in batches, and one reading serves all that were taken before it.
        int64_t read_ns = clock_now_ns();
        read_ahead(jit);
        jit->polled_ns = jit->ahead.is_partial ? time_ns : MAX(time_ns, read_ns - POLL_NS);
    }
    if (jit->ahead.text->len > 0 && time_ns >= jit->ahead.written_ns) {
        apply_ahead(jit);
        if (jit->waiting->len < WAITING_AT_ONCE_LIMIT)
            name_waiting(jit);
    }
}

uint32_t jit_frame(struct jit *jit, uint64_t address)
{
    struct stacks *stacks = jit->space->stacks;
    struct code *code = jit->code;
    if (!code->module_id)
        code->module_id =
            dictionary_module(stacks->dictionary, MODULE_JIT, code->path, NULL,
                              (uint64_t)jit->space->process_id << 32 | jit->generation);
    bool is_new;
    struct waiting_frame frame = {address, 0, code->module_id};
    frame.frame_id = dictionary_frame(stacks->dictionary, frame.module_id, address, &is_new);
    if (is_new && (jit->ahead.is_partial || !write_name(jit, &frame))) {
        names_write(stacks->names, frame.frame_id, frame.module_id,
                    &(struct frame_text){code->path}, 0);
        wait_for_name(jit, &frame);
    }
    return frame.frame_id;
}

void jit_flush(struct jit *jit, bool last)
{
    // With every frame named, there is no reason to run ahead of the stacks.
    if (jit->waiting->len == 0)
        return;
    apply_ahead(jit);
    for (int reads = last ? READS_AT_END : READS_AT_FLUSH; reads > 0; reads--) {
        read_ahead(jit);
        if (last || jit->ahead.is_partial)
            apply_ahead(jit);
        if (!jit->ahead.is_partial)
            break;
    }
    jit->ahead.is_partial &= !last;
    name_waiting(jit);
    if (last && !jit->has_entries && !jit->was_refused && !jit->space->names_own_code)
        names_warn(jit->space->stacks->names, &note_names_no_map, 0, NULL, NULL);
}

void jit_forget(struct jit *jit)
{
    code_forget(jit->code);
    g_array_set_size(jit->waiting, 0);
}
