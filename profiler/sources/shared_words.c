#include "profiler/sources/shared_words.h"

#include "profiler/stacks/proc_maps.h"

// A process's mappings are read twice as far apart each time, between these.
#define FIRST_INTERVAL_NS (20 * NS_PER_MS)
#define LAST_INTERVAL_NS NS_PER_S
// And all readings but each process's first take this share of a CPU, at this much for a mapping.
#define COST_SHARE 0.002
#define MAPPING_COST_NS NS_PER_US
#define SAVED_UP_NS (2 * NS_PER_S)
#define WORD_LIMIT 4096 // with rows, in a process

struct shared_range {
    uint64_t start, end;
    struct shared_word first;
};

struct mapper {
    GArray *ranges;      // struct shared_range
    GHashTable *written; // struct shared_word by address, as the latest row has it
    int64_t due_ns, interval_ns;
};

struct shared_words {
    struct session *session;
    GHashTable *mappers; // by struct live_process
    int64_t affordable_ns;
};

static void mapper_free(void *data)
{
    struct mapper *mapper = data;
    g_array_unref(mapper->ranges);
    g_hash_table_unref(mapper->written);
    g_free(mapper);
}

struct shared_words *shared_words_new(struct session *session)
{
    return g_memdup2(&(struct shared_words){session, live_process_table_new(mapper_free)},
                     sizeof(struct shared_words));
}

void shared_words_free(struct shared_words *words)
{
    if (!words)
        return;
    g_hash_table_unref(words->mappers);
    g_free(words);
}

void shared_words_process_ended(struct shared_words *words, const struct live_process *process)
{
    g_hash_table_remove(words->mappers, process);
}

// A System V segment shows its id for an inode, on the device of all anonymous shared memory.
static int64_t inode_of(const struct mapping *mapping)
{
    bool is_segment = g_str_has_prefix(mapping->path, "/SYSV");
    return is_segment ? -1 - (int64_t)mapping->inode : (int64_t)mapping->inode;
}

// Returns how many mappings there are of any sort. With none, the process is gone, and the ranges
// stay as they were.
static guint read_ranges(const struct live_process *process, GArray *ranges)
{
    g_autoptr(GArray) all = proc_maps_list(&(pid_t){(pid_t)process->row.pid});
    if (all->len > 0)
        g_array_set_size(ranges, 0);
    for (guint i = 0; i < all->len; i++) {
        const struct listed_mapping *listed = &g_array_index(all, struct listed_mapping, i);
        const struct mapping *mapping = &listed->mapping;
        struct shared_range range = {
            mapping->start,
            mapping->end,
            {(int64_t)mapping->device, inode_of(mapping), (int64_t)mapping->file_offset}};
        if (listed->is_shared)
            g_array_append_val(ranges, range);
    }
    return all->len;
}

// A brief worker may be gone before its samples arrive. It had what it was forked with.
static void read_parents_ranges(const struct shared_words *words,
                                const struct live_process *process, GArray *ranges)
{
    const GPtrArray *all = session_processes(words->session);
    for (guint i = 0; process->row.exec_number == 0 && i < all->len; i++)
        if (((const struct live_process *)all->pdata[i])->row.id == process->row.parent_id)
            read_ranges(all->pdata[i], ranges);
}

static struct mapper *mapper_of(struct shared_words *words, const struct live_process *process,
                                int64_t time_ns)
{
    struct mapper *mapper = g_hash_table_lookup(words->mappers, process);
    if (!mapper) {
        mapper = g_new(struct mapper, 1);
        *mapper = (struct mapper){g_array_new(false, false, sizeof(struct shared_range)),
                                  g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  time_ns + FIRST_INTERVAL_NS, FIRST_INTERVAL_NS};
        g_hash_table_insert(words->mappers, (void *)process, mapper);
        if (read_ranges(process, mapper->ranges) == 0)
            read_parents_ranges(words, process, mapper->ranges);
    } else if (time_ns >= MAX(mapper->due_ns, words->affordable_ns)) {
        int64_t cost_ns = read_ranges(process, mapper->ranges) * MAPPING_COST_NS;
        words->affordable_ns = MAX(words->affordable_ns, time_ns - SAVED_UP_NS) +
                               (int64_t)((double)cost_ns / COST_SHARE);
        mapper->interval_ns = MIN(2 * mapper->interval_ns, LAST_INTERVAL_NS);
        mapper->due_ns = time_ns + mapper->interval_ns;
    }
    return mapper;
}

bool shared_words_note(struct shared_words *words, const struct live_process *process,
                       uint64_t address, int64_t time_ns, struct shared_word *word)
{
    if (session_processes(words->session)->len < 2 && g_hash_table_size(words->mappers) == 0)
        return false;
    struct mapper *mapper = mapper_of(words, process, time_ns);
    *word = (struct shared_word){NONE, NONE, NONE};
    for (guint i = 0; i < mapper->ranges->len; i++) {
        const struct shared_range *range = &g_array_index(mapper->ranges, struct shared_range, i);
        if (range->start <= address && address < range->end) {
            *word = range->first;
            word->offset += (int64_t)(address - range->start);
        }
    }
    const struct shared_word *before =
        g_hash_table_lookup(mapper->written, GSIZE_TO_POINTER(address));
    if (before ? memcmp(before, word, sizeof *word) != 0
               : word->device != NONE && g_hash_table_size(mapper->written) < WORD_LIMIT) {
        g_hash_table_insert(mapper->written, GSIZE_TO_POINTER(address),
                            g_memdup2(word, sizeof *word));
        writer_put(session_writer(words->session), TABLE_SHARED_LOCK,
                   &(struct shared_lock){process->row.id, address, word->device, word->inode,
                                         word->offset, time_ns});
    }
    return word->device != NONE;
}

uint64_t shared_words_address(struct shared_words *words, const struct live_process *process,
                              struct shared_word word, int64_t time_ns)
{
    const GArray *ranges = mapper_of(words, process, time_ns)->ranges;
    for (guint i = 0; i < ranges->len; i++) {
        const struct shared_range *range = &g_array_index(ranges, struct shared_range, i);
        uint64_t distance = (uint64_t)word.offset - (uint64_t)range->first.offset;
        if (range->first.device == word.device && range->first.inode == word.inode &&
            distance < range->end - range->start)
            return range->start + distance;
    }
    return 0;
}
