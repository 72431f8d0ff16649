#include "profiler/stacks/names/names.h"

#include "profiler/host/clock.h"
#include "profiler/notes.h"
#include "profiler/stacks/elf/gopclntab.h"
#include "profiler/stacks/elf/source_lines.h"
#include "profiler/stacks/names/debuginfod.h"
#include "profiler/stacks/names/demangle.h"
#include "profiler/stacks/names/lookups.h"

#include <fcntl.h>

#define INLINE_LIMIT 64
#define WARNING_LIMIT 24
#define COLLECT_EVERY 64 // new frames
// How long the recorder waits for the other threads: before it forgets ids, and at its end.
#define FORGET_WAIT_US (G_USEC_PER_SEC / 10)
#define DOWNLOAD_WAIT_US (3 * G_USEC_PER_SEC)
#define LAST_WAIT_US (20 * G_USEC_PER_SEC)

// The frames of one code that wait to be looked up. One look-up for each is under way at a time,
// which bounds the descriptors that they hold.
struct backlog {
    struct lookup *next;
    bool is_busy;
};

struct names {
    struct writer *writer;
    struct dictionary *dictionary;
    struct lookups *lookups;
    GHashTable *backlogs; // struct code -> struct backlog
    GHashTable *warnings; // a set of their texts
    unsigned epoch;       // how often the dictionary has been emptied
    unsigned new_frames;
};

static void backlog_free(void *data)
{
    lookup_free(((struct backlog *)data)->next);
    g_free(data);
}

struct names *names_new(struct writer *writer, struct dictionary *dictionary)
{
    struct names names = {writer, dictionary, lookups_new(),
                          g_hash_table_new_full(NULL, NULL, NULL, backlog_free),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&names, sizeof names);
}

void names_free(struct names *names)
{
    if (!names)
        return;
    lookups_free(names->lookups);
    g_hash_table_unref(names->backlogs);
    g_hash_table_unref(names->warnings);
    g_free(names);
}

void names_warn(struct names *names, const struct note_type *type, uint32_t process_id,
                const char *subject, const char *reason)
{
    if (g_hash_table_size(names->warnings) > WARNING_LIMIT ||
        !g_hash_table_add(names->warnings,
                          g_strjoin("\n", type->code, subject ? subject : "", reason, NULL)))
        return;
    if (g_hash_table_size(names->warnings) > WARNING_LIMIT)
        writer_add_note(names->writer, &note_names_more, 0, NONE, NULL);
    else if (reason)
        writer_add_note(names->writer, type, process_id, NONE, subject,
                        NOTE_TEXT("reason", reason));
    else
        writer_add_note(names->writer, type, process_id, NONE, subject);
}

void names_write(struct names *names, uint32_t frame_id, uint32_t module_id,
                 const struct frame_text *text, int depth)
{
    const char *raw_name = g_strcmp0(text->name, text->raw_name) == 0 ? NULL : text->raw_name;
    struct frame_name row = {
        .frame_id = frame_id,
        .symbol_id = dictionary_symbol(names->dictionary, module_id, text->name, raw_name),
        .file_id = text->file ? dictionary_source_file(names->dictionary, text->file) : 0,
        .depth = depth,
        .line = text->line > 0 ? text->line : NONE,
    };
    writer_put(names->writer, TABLE_FRAME_NAME, &row);
}

static char *offset_name(const struct code *code, uint64_t address)
{
    g_autofree char *library = g_path_get_basename(code->path);
    return g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", library, address);
}

// Writes the name of the real function at a frame, with the file and line of `place`.
static void write_function(struct names *names, struct code *code, const struct lookup_frame *frame,
                           const struct source_place *place, int depth)
{
    struct binary_symbol function;
    if (!binary_function_at(code->binary, frame->address, &function))
        function =
            (struct binary_symbol){.address = binary_gap_start(code->binary, frame->address)};
    g_autofree char *name = function.name
                                ? demangle(function.name, binary_has_haskell(code->binary))
                                : offset_name(code, function.address);
    names_write(names, frame->frame_id, code->module_id,
                &(struct frame_text){name, function.name, place->file, place->line}, depth);
}

static void write_places(struct names *names, struct code *code, const struct lookup_frame *frame)
{
    for (guint depth = 0; frame->places && depth < frame->places->len; depth++) {
        const struct source_place *place =
            &g_array_index(frame->places, struct source_place, depth);
        if (!place->function) {
            write_function(names, code, frame, place, depth);
            continue;
        }
        g_autofree char *name = demangle(place->function, false);
        names_write(names, frame->frame_id, code->module_id,
                    &(struct frame_text){name, place->function, place->file, place->line}, depth);
    }
}

static bool write_go_calls(struct names *names, struct code *code, const struct lookup_frame *frame)
{
    const struct gopclntab *go = binary_go(code->binary);
    struct go_function function;
    if (!go || !gopclntab_function_at(go, frame->address, &function))
        return false;
    struct go_location calls[INLINE_LIMIT];
    size_t count = gopclntab_locate(go, &function, frame->address, calls, INLINE_LIMIT);
    for (size_t i = 0; i < count; i++)
        names_write(names, frame->frame_id, code->module_id,
                    &(struct frame_text){calls[i].function, NULL, calls[i].file, calls[i].line}, i);
    return true;
}

// Says what the next look-up for some code is to be. False if there is nothing more to learn.
static bool prepare(struct lookup *lookup)
{
    struct code *code = lookup->code;
    if (code->kind == CODE_KERNEL) {
        lookup->kind = LOOKUP_KERNEL;
        return !code->lacks_names;
    }
    int fd = binary_dwarf_fd(code->binary);
    if (fd >= 0) {
        lookup->kind = LOOKUP_SOURCE;
        lookup->fd = code->lacks_names ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
        return lookup->fd >= 0;
    }
    lookup->kind = LOOKUP_DOWNLOAD;
    lookup->build_id = g_strdup(binary_build_id(code->binary));
    return !code->lacks_names && lookup->build_id && debuginfod_is_wanted();
}

static void submit_next(struct names *names, struct code *code, struct backlog *backlog)
{
    struct lookup *lookup = g_steal_pointer(&backlog->next);
    backlog->is_busy = lookup && prepare(lookup);
    if (backlog->is_busy) {
        lookups_submit(names->lookups, lookup);
    } else {
        g_hash_table_remove(names->backlogs, code);
        lookup_free(lookup);
    }
}

static struct backlog *defer(struct names *names, struct code *code,
                             const struct lookup_frame *frame)
{
    struct backlog *backlog = g_hash_table_lookup(names->backlogs, code);
    if (!backlog)
        g_hash_table_insert(names->backlogs, code, backlog = g_new0(struct backlog, 1));
    if (!backlog->next)
        backlog->next = lookup_new(code, names->epoch);
    g_array_append_vals(backlog->next->frames, frame, 1);
    return backlog;
}

// The frames that waited for a debug file may now have better names, and lines.
static void take_download(struct names *names, struct lookup *lookup, struct backlog *backlog)
{
    struct code *code = lookup->code;
    int fd = lookup->fd;
    lookup->fd = -1;
    code->lacks_names = fd < 0 || !binary_add_debug_file(code->binary, fd);
    if (code->lacks_names)
        return;
    for (size_t i = 0; lookup->epoch == names->epoch && i < lookup->frames->len; i++)
        defer(names, code, &g_array_index(lookup->frames, struct lookup_frame, i));
    for (size_t i = 0; backlog->next && i < backlog->next->frames->len; i++)
        write_function(names, code, &g_array_index(backlog->next->frames, struct lookup_frame, i),
                       &(struct source_place){0}, 0);
    code->lacks_names = binary_dwarf_fd(code->binary) < 0;
}

static void take_answer(struct names *names, struct lookup *lookup)
{
    struct code *code = lookup->code;
    struct backlog *backlog = g_hash_table_lookup(names->backlogs, code);
    if (lookup->kind == LOOKUP_DOWNLOAD)
        take_download(names, lookup, backlog);
    for (size_t i = 0; lookup->epoch == names->epoch && i < lookup->frames->len; i++)
        write_places(names, code, &g_array_index(lookup->frames, struct lookup_frame, i));

    if (lookup->missing)
        names_warn(names, &note_names_no_split_dwarf, 0, code->path, lookup->missing);
    code->lacks_names |= lookup->error != NULL;
    if (lookup->error && lookup->kind == LOOKUP_SOURCE)
        names_warn(names, &note_names_no_lines, 0, code->path, lookup->error->message);
    else if (lookup->error)
        names_warn(names,
                   lookup->kind == LOOKUP_KERNEL ? &note_names_kernel : &note_names_not_fetched, 0,
                   NULL, lookup->error->message);
    submit_next(names, code, backlog);
}

// Returns whether a look-up finished by `deadline_us`.
static bool collect_one(struct names *names, int64_t deadline_us)
{
    struct lookup *lookup = lookups_collect(names->lookups, deadline_us);
    if (!lookup)
        return false;
    take_answer(names, lookup);
    lookup_free(lookup);
    return true;
}

static void name_new_frame(struct names *names, struct code *code, const struct lookup_frame *frame)
{
    bool is_done = code->kind != CODE_KERNEL;
    if (code->kind == CODE_BINARY) {
        is_done = write_go_calls(names, code, frame);
        if (!is_done)
            write_function(names, code, frame, &(struct source_place){0}, 0);
        if (binary_damage(code->binary))
            names_warn(names, &note_names_damaged_file, 0, code->path, binary_damage(code->binary));
    } else if (code->kind == CODE_UNREADABLE) {
        g_autofree char *name = offset_name(code, frame->address);
        names_write(names, frame->frame_id, code->module_id, &(struct frame_text){name}, 0);
        names_warn(names, &note_names_unreadable_file, 0, code->path, NULL);
    } else {
        names_write(names, frame->frame_id, code->module_id, &(struct frame_text){code->path}, 0);
    }
    if (is_done || code->lacks_names)
        return;
    struct backlog *backlog = defer(names, code, frame);
    if (!backlog->is_busy)
        submit_next(names, code, backlog);
}

static uint32_t intern_module(struct names *names, const struct code *code)
{
    enum module_kind kind = code->kind == CODE_KERNEL || code->kind == CODE_PROBE ? MODULE_KERNEL
                            : g_str_equal(code->path, "[vdso]")                   ? MODULE_VDSO
                                                                                  : MODULE_FILE;
    // Two files may have one path and no build id, or one build id and different symbols.
    const char *build_id = code->binary ? binary_build_id(code->binary) : NULL;
    uint64_t generation = code->binary ? binary_version(code->binary) : 0;
    return dictionary_module(names->dictionary, kind, code->path, build_id, generation);
}

uint32_t names_frame(struct names *names, struct code *code, uint64_t address)
{
    struct dictionary *dictionary = names->dictionary;
    if (!code) {
        uint32_t module_id = dictionary_module(dictionary, MODULE_UNKNOWN, "[unknown]", NULL, 0);
        return dictionary_named_frame(dictionary, module_id,
                                      dictionary_symbol(dictionary, module_id, "[unknown]", NULL));
    }
    if (!code->module_id)
        code->module_id = intern_module(names, code);
    bool is_new;
    struct lookup_frame frame = {address,
                                 dictionary_frame(dictionary, code->module_id, address, &is_new)};
    if (is_new)
        name_new_frame(names, code, &frame);
    if (is_new && ++names->new_frames % COLLECT_EVERY == 0)
        collect_one(names, 0);
    return frame.frame_id;
}

uint32_t names_passing_frame(struct names *names, struct code *code, const char *name)
{
    if (!code->module_id)
        code->module_id = intern_module(names, code);
    uint32_t symbol_id = dictionary_symbol(names->dictionary, code->module_id, name, NULL);
    return dictionary_named_frame(names->dictionary, code->module_id, symbol_id);
}

static bool is_reading(const struct names *names)
{
    return lookups_pending(names->lookups, LOOKUP_KERNEL) ||
           lookups_pending(names->lookups, LOOKUP_SOURCE);
}

void names_flush(struct names *names, bool last)
{
    int64_t now_us = clock_now_us();
    int64_t reading_us = last ? now_us + LAST_WAIT_US : 0;
    int64_t download_us = last ? now_us + DOWNLOAD_WAIT_US : 0;
    while (collect_one(names, is_reading(names) ? reading_us : download_us))
        continue;
    if (last && is_reading(names))
        writer_add_note(names->writer, &note_names_lines_too_slow, 0, NONE, NULL);
    if (last && lookups_pending(names->lookups, LOOKUP_DOWNLOAD))
        writer_add_note(names->writer, &note_names_debuginfod_late, 0, NONE, NULL);
}

void names_forget(struct names *names)
{
    int64_t deadline_us = clock_now_us() + FORGET_WAIT_US;
    while (is_reading(names) && collect_one(names, deadline_us))
        continue;
    names->epoch++;
    GHashTableIter each;
    g_hash_table_iter_init(&each, names->backlogs);
    for (struct backlog *backlog; g_hash_table_iter_next(&each, NULL, (void **)&backlog);)
        g_clear_pointer(&backlog->next, lookup_free);
}
