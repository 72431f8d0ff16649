#include "profiler/runtimes/probes/presence.h"

#include "profiler/runtimes/remote.h"
#include "profiler/stacks/file_open.h"
#include "profiler/stacks/proc_maps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMPARED_BYTES 32

static bool is_probed(const GArray *actions, uint64_t address)
{
    for (guint i = 0; i < actions->len; i++)
        if (g_array_index(actions, struct action, i).place.address == address)
            return true;
    return false;
}

enum sight { SIGHT_OTHER, SIGHT_ORIGINAL, SIGHT_BREAKPOINT };

// What follows the first byte tells the binary's code from whatever else may have been mapped
// there.
static enum sight look(const struct presence_query *query, const GArray *actions, uint64_t address,
                       uint8_t *original)
{
    uint8_t file[COMPARED_BYTES], memory[COMPARED_BYTES];
    size_t size = binary_read(query->binary, address, file, sizeof file);
    if (size == 0 || !remote_read_memory(query->task, address + query->bias, memory, size))
        return SIGHT_OTHER;
    for (size_t i = 1; i < size; i++)
        if (memory[i] != file[i] && !is_probed(actions, address + i))
            return SIGHT_OTHER;
    *original = file[0];
    return memory[0] == file[0]                   ? SIGHT_ORIGINAL
           : memory[0] == instructions_breakpoint ? SIGHT_BREAKPOINT
                                                  : SIGHT_OTHER;
}

enum backing { BACKING_UNKNOWN, BACKING_OWN, BACKING_OTHER };

// Unknown if the query's range is no longer exactly one mapping of a file.
static enum backing backing_of(const struct presence_query *query)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, query->task,
                                            query->start, query->end);
    struct stat mapped, own;
    if (stat(link, &mapped) != 0 || fstat(binary_fd(query->binary), &own) != 0)
        return BACKING_UNKNOWN;
    return mapped.st_dev == own.st_dev && mapped.st_ino == own.st_ino ? BACKING_OWN : BACKING_OTHER;
}

struct holder {
    uint64_t address;
    struct presence_query *query;
    bool is_copy;
};

static void find_holder(const struct mapping *mapping, void *data)
{
    struct holder *holder = data;
    struct presence_query *query = holder->query;
    if (holder->address < mapping->start || holder->address >= mapping->end)
        return;
    query->start = mapping->start;
    query->end = mapping->end;
    // On overlayfs one file may have two identities.
    bool has_path = g_str_has_prefix(mapping->path, binary_path(query->binary));
    holder->is_copy = !mapping->inode || (!has_path && backing_of(query) == BACKING_OTHER);
}

// `is_checked` says that the query's mapping is known to be the binary's.
static bool is_in_copy(struct presence_query *query, uint64_t address, bool is_checked)
{
    if (is_checked && address >= query->start && address < query->end)
        return false;
    struct holder holder = {address, query};
    proc_maps_read(query->task, false, find_holder, &holder);
    return holder.is_copy;
}

// It fails in a shared mapping, which is beyond help.
static bool restore(const struct presence_query *query, uint64_t address, uint8_t original)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", query->task);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = fd >= 0 && pwrite(fd, &original, 1, (off_t)address) == 1;
    file_close(fd);
    return is_written;
}

struct presence presence_check(struct presence_query *query, const GArray *actions)
{
    struct presence presence = {0};
    bool is_checked = backing_of(query) == BACKING_OWN;
    for (guint i = 0; i < actions->len; i++) {
        const struct action *action = &g_array_index(actions, struct action, i);
        uint64_t address = action->place.address + query->bias;
        uint8_t original;
        enum sight sight = look(query, actions, action->place.address, &original);
        presence.is_missing[directive_tier(action->directive)] |= sight == SIGHT_ORIGINAL;
        if (sight != SIGHT_BREAKPOINT)
            continue;
        is_checked = !is_in_copy(query, address, is_checked);
        if (!is_checked) {
            restore(query, address, original);
            presence.was_copied = true;
        }
    }
    return presence;
}
