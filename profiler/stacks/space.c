#include "profiler/stacks/space.h"

#include "profiler/stacks/elf/segments.h"
#include "profiler/stacks/files.h"
#include "profiler/stacks/moved.h"
#include "profiler/stacks/names/jit.h"
#include "profiler/stacks/proc_maps.h"

#define PRUNE_STEP 64      // the fewest new regions for which /proc is read
#define OTHER_ROOT_LIMIT 8 // processes in whose roots a file is sought, if its own is gone

static struct region *region_new(const struct mapping *mapping, struct code *code)
{
    size_t path_bytes = strlen(mapping->path) + 1;
    struct region *region = g_malloc0(sizeof *region + path_bytes);
    region->mapping = *mapping;
    region->mapping.path = memcpy(region->path, mapping->path, path_bytes);
    region->code = code;
    return region;
}

static void region_free(void *data)
{
    struct region *region = data;
    code_unref(region->code);
    g_free(region);
}

static struct region *region_at(const struct space *space, size_t index)
{
    return index < space->regions->len ? space->regions->pdata[index] : NULL;
}

// The index of the first region that ends after `address`.
static size_t index_from(const struct space *space, uint64_t address)
{
    size_t low = 0, high = space->regions->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (((const struct mapping *)space->regions->pdata[middle])->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct space *space_new(struct stacks *stacks, pid_t pid, uint32_t process_id)
{
    struct space *space = g_new(struct space, 1);
    *space = (struct space){
        .stacks = stacks,
        .pid = pid,
        .task = pid,
        .process_id = process_id,
        .regions = g_ptr_array_new_with_free_func(region_free),
        .prune_at = PRUNE_STEP,
    };
    g_hash_table_add(stacks->spaces, space);
    return space;
}

static struct code *jit_code_of(struct space *space)
{
    if (!space->jit)
        space->jit = jit_new(space);
    return code_ref(jit_code(space->jit));
}

struct space *space_fork(const struct space *parent, pid_t pid, uint32_t process_id)
{
    struct space *space = space_new(parent->stacks, pid, process_id);
    space_tidy_names(space, parent->tidy, parent->tidy_data);
    space->prune_at = parent->prune_at;
    space->program = parent->program;
    for (size_t i = 0; i < parent->regions->len; i++) {
        const struct region *region = region_at(parent, i);
        struct code *code =
            region->code->kind == CODE_JIT ? jit_code_of(space) : code_ref(region->code);
        g_ptr_array_add(space->regions, region_new(&region->mapping, code));
    }
    return space;
}

void space_free(struct space *space)
{
    if (!space)
        return;
    if (space->jit)
        jit_flush(space->jit, true);
    jit_free(space->jit);
    g_hash_table_remove(space->stacks->spaces, space);
    g_ptr_array_unref(space->regions);
    g_free(space);
}

static void trim_front(struct mapping *mapping, uint64_t start)
{
    mapping->file_offset += start - mapping->start;
    mapping->start = start;
}

// Frees [`start`, `end`), and returns the index at which a region for it belongs.
static size_t make_room(struct space *space, uint64_t start, uint64_t end)
{
    size_t index = index_from(space, start);
    struct region *region = region_at(space, index);
    if (region && region->mapping.start < start) {
        index++;
        if (region->mapping.end > end)
            g_ptr_array_insert(space->regions, index,
                               region_new(&region->mapping, code_ref(region->code)));
        region->mapping.end = start;
    }
    g_ptr_array_remove_range(space->regions, index, index_from(space, end) - index);
    region = region_at(space, index);
    if (region && region->mapping.start < end)
        trim_front(&region->mapping, end);
    return index;
}

static struct code *open_code(struct space *space, const struct mapping *mapping)
{
    struct stacks *stacks = space->stacks;
    if (g_str_has_prefix(mapping->path, "[uprobes"))
        return code_ref(stacks->probe);
    if (mapping_is_anonymous(mapping) && !g_str_equal(mapping->path, "[vdso]"))
        return jit_code_of(space);

    pid_t others[OTHER_ROOT_LIMIT];
    size_t count = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, stacks->spaces);
    for (struct space *other;
         count < OTHER_ROOT_LIMIT && g_hash_table_iter_next(&each, (void **)&other, NULL);)
        if (other != space)
            others[count++] = other->task;
    struct code *code = files_open(stacks->files, mapping, space->task, others, count);
    return code ? code : jit_code_of(space);
}

// The first region that `mapping` overlaps and that is, or just was, the code of a binary.
static const struct region *find_displaced(const struct space *space, const struct mapping *mapping)
{
    const struct region *region;
    for (size_t i = index_from(space, mapping->start);
         (region = region_at(space, i)) && region->mapping.start < mapping->end; i++)
        if (region->hides_file || region->mapping.binary)
            return region;
    return NULL;
}

// Gives `region` the code of a binary if it holds a copy of that, at the binary's own address.
static bool take_moved_code(struct space *space, struct region *region, GArray *listed)
{
    struct mapping *own = &region->mapping;
    if (!moved_may_be_copy(own))
        return false;
    const struct region *displaced = find_displaced(space, own);
    region->hides_file = displaced && displaced->mapping.binary;
    if (region->hides_file && g_str_has_prefix(own->path, displaced->code->path))
        return false; // the file itself, which has been deleted
    // A program is never unloaded. So this holds even if the copy is yet to be filled in, or the
    // process is gone.
    if (displaced && displaced->code == space->program) {
        region->code = code_ref(displaced->code);
        own->bias = displaced->mapping.bias;
    } else if (displaced || listed) {
        g_autoptr(GArray) now = listed ? g_array_ref(listed) : proc_maps_list(&space->task);
        region->code = moved_find_code(space->stacks->files, space->task, now, own, &own->bias);
    }
    own->is_moved = region->code;
    return own->is_moved;
}

// `listed` is NULL for a mapping that the kernel has just reported, and else those that /proc gave.
static const struct mapping *add_region(struct space *space, const struct mapping *mapping,
                                        GArray *listed)
{
    struct region *region = region_new(mapping, NULL);
    struct mapping *own = &region->mapping;
    own->end = MAX(own->end, own->start + 1);
    bool is_moved = take_moved_code(space, region, listed);
    if (g_str_has_suffix(region->path, " (deleted)"))
        region->path[strlen(region->path) - strlen(" (deleted)")] = '\0';

    if (!is_moved)
        region->code = open_code(space, own);
    own->binary = region->code->binary;
    region->hides_file &= !own->binary;
    if (!space->program && own->binary && binary_is_program(own->binary))
        space->program = region->code;
    if (!own->binary)
        own->bias = region->code->kind == CODE_JIT ? 0 : own->start - own->file_offset;
    else if (!is_moved)
        own->bias = segments_bias(binary_segments(own->binary), own->start, own->end - own->start,
                                  own->file_offset);
    g_ptr_array_insert(space->regions, make_room(space, own->start, own->end), region);
    return own;
}

const struct mapping *space_map(struct space *space, const struct mapping *mapping)
{
    return add_region(space, mapping, NULL);
}

void space_read_maps(struct space *space, void (*added)(const struct mapping *, void *), void *data)
{
    pid_t task = space->pid;
    g_autoptr(GArray) listed = proc_maps_list(&task);
    if (listed->len)
        space->task = task;
    for (size_t i = 0; i < listed->len; i++) {
        const struct listed_mapping *next = &g_array_index(listed, struct listed_mapping, i);
        // No code runs in [vsyscall]: the kernel emulates it.
        if (!next->is_executable || g_str_equal(next->mapping.path, "[vsyscall]"))
            continue;
        const struct mapping *mapping = add_region(space, &next->mapping, listed);
        if (added)
            added(mapping, data);
    }
}

// The kernel does not report mremap, by which a copy may have taken the place of a file's code.
static bool was_moved(const struct space *space, const struct region *region,
                      const struct mapping *now)
{
    const struct mapping *own = &region->mapping;
    return region->code == space->program ||
           (own->binary && moved_holds_code(space->task, now, own->binary, own->bias));
}

// Code from a file is gone if other anonymous memory has taken its place. Inodes are not compared,
// since on some file systems /proc gives other numbers than the kernel's records do.
static void mark_present(const struct mapping *mapping, void *data)
{
    struct space *space = data;
    struct region *region;
    for (size_t i = index_from(space, mapping->start);
         (region = region_at(space, i)) && region->mapping.start < mapping->end; i++)
        if (mapping->inode || !region->mapping.inode || was_moved(space, region, mapping))
            region->is_absent = false;
}

void space_prune(struct space *space)
{
    if (space->regions->len < space->prune_at)
        return;
    size_t before = space->regions->len;
    for (size_t i = before; i-- > 0;) {
        if (region_at(space, i)->is_absent)
            g_ptr_array_remove_index(space->regions, i);
        else
            region_at(space, i)->is_absent = true;
    }
    // A JIT takes away the right to execute while it writes, so every mapping counts.
    bool was_read = proc_maps_read(space->pid, false, mark_present, space);
    size_t present = 0;
    for (size_t i = 0; i < space->regions->len; i++) {
        region_at(space, i)->is_absent &= was_read;
        present += !region_at(space, i)->is_absent;
    }
    space->prune_at = present < space->regions->len ? 0 : present + MAX(PRUNE_STEP, present / 4);
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_mapping(space, index_from(space, address));
    return mapping && mapping->start <= address ? mapping : NULL;
}

const struct mapping *space_mapping(const struct space *space, size_t index)
{
    return (const struct mapping *)region_at(space, index);
}

GArray *space_take_unnamed(struct space *space)
{
    return space->jit ? jit_take_unnamed(space->jit) : NULL;
}

void space_add_name(struct space *space, uint64_t start, uint32_t size, const char *name)
{
    if (space->jit)
        jit_add_name(space->jit, start, size, name);
}

void space_review_names(struct space *space, void (*review)(void *data, int64_t time_ns),
                        void *data)
{
    space->review = review;
    space->review_data = data;
}

void space_set_reader(struct space *space, const struct frame_reader *reader, void *self)
{
    space->names_own_code |= reader && !reader->needs_map;
    space->reader = reader;
    space->reader_self = self;
}

uint64_t space_torn_frames(const struct space *space)
{
    return space->torn_frames;
}

void space_tidy_names(struct space *space, void (*tidy)(GString *name, const void *data),
                      const void *data)
{
    space->tidy = tidy;
    space->tidy_data = data;
}
