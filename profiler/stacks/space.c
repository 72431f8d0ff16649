#include "profiler/stacks/space.h"

#include "profiler/stacks/elf/segments.h"
#include "profiler/stacks/files.h"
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

static bool is_anonymous(const struct mapping *mapping)
{
    const char *path = mapping->path;
    return !mapping->inode || path[0] != '/' || g_str_equal(path, "/dev/zero") ||
           g_str_has_prefix(path, "/SYSV") || g_str_equal(path, "/anon_hugepage");
}

static struct code *open_code(struct space *space, const struct mapping *mapping)
{
    struct stacks *stacks = space->stacks;
    if (g_str_has_prefix(mapping->path, "[uprobes"))
        return code_ref(stacks->probe);
    if (is_anonymous(mapping) && !g_str_equal(mapping->path, "[vdso]"))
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

const struct mapping *space_map(struct space *space, const struct mapping *mapping)
{
    struct region *region = region_new(mapping, NULL);
    struct mapping *own = &region->mapping;
    own->end = MAX(own->end, own->start + 1);
    if (g_str_has_suffix(region->path, " (deleted)"))
        region->path[strlen(region->path) - strlen(" (deleted)")] = '\0';

    region->code = open_code(space, own);
    own->binary = region->code->binary;
    if (own->binary)
        own->bias = segments_bias(binary_segments(own->binary), own->start, own->end - own->start,
                                  own->file_offset);
    else
        own->bias = region->code->kind == CODE_JIT ? 0 : own->start - own->file_offset;
    g_ptr_array_insert(space->regions, make_room(space, own->start, own->end), region);
    return own;
}

static void collect(const struct mapping *mapping, void *regions)
{
    if (!g_str_equal(mapping->path, "[vsyscall]")) // no code runs there: the kernel emulates it
        g_ptr_array_add(regions, region_new(mapping, NULL));
}

void space_read_maps(struct space *space, void (*added)(const struct mapping *, void *), void *data)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(region_free);
    pid_t task = proc_maps_read(space->pid, true, collect, listed);
    if (task)
        space->task = task;
    for (size_t i = 0; i < listed->len; i++) {
        const struct mapping *mapping = space_map(space, listed->pdata[i]);
        if (added)
            added(mapping, data);
    }
}

// Code from a file is gone if anonymous memory has taken its place. Inodes are not compared, since
// on some file systems /proc gives other numbers than the kernel's records do.
static void mark_present(const struct mapping *mapping, void *data)
{
    struct space *space = data;
    struct region *region;
    for (size_t i = index_from(space, mapping->start);
         (region = region_at(space, i)) && region->mapping.start < mapping->end; i++)
        if (mapping->inode || !region->mapping.inode)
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

void space_tidy_names(struct space *space, void (*tidy)(GString *name, const void *data),
                      const void *data)
{
    space->tidy = tidy;
    space->tidy_data = data;
}
