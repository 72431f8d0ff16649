#include "profiler/runtimes/probes/presence.h"

#include "profiler/host/clock.h"
#include "profiler/host/files.h"
#include "profiler/host/remote.h"
#include "profiler/stacks/proc_maps.h"

#include <inttypes.h>

#define COMPARED_BYTES 32
#define CHECK_PERIOD_NS NS_PER_S
#define SUSPECT_PERIOD_NS (10 * NS_PER_MS)

// A main thread that has exited shows no memory.
static pid_t task_of(const struct presence *presence)
{
    return (pid_t)((const struct live_thread *)presence->process->threads->pdata[0])->row.tid;
}

static bool is_probed(const GArray *actions, uint64_t address)
{
    for (guint i = 0; i < actions->len; i++)
        if (g_array_index(actions, struct action, i).place.address == address)
            return true;
    return false;
}

enum sight { SIGHT_OTHER, SIGHT_ORIGINAL, SIGHT_BREAKPOINT };

// What follows a breakpoint's place tells the binary's code from whatever else may have been mapped
// there.
static enum sight look(const struct presence *presence, const GArray *actions, uint64_t address,
                       struct trap *original)
{
    const struct trap *trap = &instructions_breakpoint;
    uint8_t file[COMPARED_BYTES], memory[COMPARED_BYTES];
    size_t size = binary_read(presence->binary, address, file, sizeof file);
    if (size < trap->size ||
        !remote_read_memory(task_of(presence), address + presence->bias, memory, size))
        return SIGHT_OTHER;
    for (size_t i = trap->size; i < size; i++)
        if (memory[i] != file[i] && !is_probed(actions, address + i - i % trap->size))
            return SIGHT_OTHER;
    memcpy(original->bytes, file, trap->size);
    original->size = trap->size;
    return memcmp(memory, file, trap->size) == 0          ? SIGHT_ORIGINAL
           : memcmp(memory, trap->bytes, trap->size) == 0 ? SIGHT_BREAKPOINT
                                                          : SIGHT_OTHER;
}

enum backing { BACKING_UNKNOWN, BACKING_OWN, BACKING_OTHER };

// Unknown if its range is no longer exactly one mapping of a file.
static enum backing backing_of(const struct presence *presence)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                            task_of(presence), presence->start, presence->end);
    struct stat mapped, own;
    if (!host_stat(link, &mapped) || fstat(binary_fd(presence->binary), &own) != 0)
        return BACKING_UNKNOWN;
    return mapped.st_dev == own.st_dev && mapped.st_ino == own.st_ino ? BACKING_OWN : BACKING_OTHER;
}

struct holder {
    uint64_t address;
    struct presence *presence;
    bool is_copy;
};

static void find_holder(const struct mapping *mapping, void *data)
{
    struct holder *holder = data;
    struct presence *presence = holder->presence;
    if (holder->address < mapping->start || holder->address >= mapping->end)
        return;
    presence->start = mapping->start;
    presence->end = mapping->end;
    // On overlayfs one file may have two identities.
    bool has_path = g_str_has_prefix(mapping->path, binary_path(presence->binary));
    holder->is_copy = !mapping->inode || (!has_path && backing_of(presence) == BACKING_OTHER);
}

// `is_checked` says that its mapping is known to be the binary's.
static bool is_in_copy(struct presence *presence, uint64_t address, bool is_checked)
{
    if (is_checked && address >= presence->start && address < presence->end)
        return false;
    struct holder holder = {address, presence};
    proc_maps_read(task_of(presence), false, find_holder, &holder);
    return holder.is_copy;
}

struct probe_check presence_check(struct presence *presence, const GArray *actions)
{
    struct probe_check seen = {0};
    if (presence->process->threads->len == 0)
        return seen;
    bool is_checked = backing_of(presence) == BACKING_OWN;
    for (guint i = 0; i < actions->len; i++) {
        const struct action *action = &g_array_index(actions, struct action, i);
        uint64_t address = action->place.address + presence->bias;
        struct trap original;
        enum sight sight = look(presence, actions, action->place.address, &original);
        seen.is_missing[directive_tier(action->directive)] |= sight == SIGHT_ORIGINAL;
        if (sight != SIGHT_BREAKPOINT)
            continue;
        is_checked = !is_in_copy(presence, address, is_checked);
        if (!is_checked) {
            remote_write_code(task_of(presence), address, original.bytes, original.size);
            seen.was_copied = true;
        }
    }
    return seen;
}

// What we know of a process lags behind it: the probes may just have been shed, or the file just
// mapped. So a probe has to be missing still once the records have caught up.
enum tier presence_poll(struct presence *presence, const GArray *actions,
                        const bool is_on[TIER_COUNT], int64_t now_ns, int64_t horizon_ns)
{
    bool any_on = is_on[TIER_PAUSE_PROBES] || is_on[TIER_FREQUENT_PROBES];
    if (!any_on || now_ns < presence->due_ns || horizon_ns < presence->missed_ns)
        return TIER_COUNT;
    struct probe_check seen = presence_check(presence, actions);
    if (seen.was_copied)
        return TIER_PAUSE_PROBES;
    presence->checked_ns = clock_now_ns();
    for (int tier = TIER_COUNT; tier-- > 0;) {
        if (!seen.is_missing[tier] || !is_on[tier])
            continue;
        if (presence->missed_ns)
            return tier;
        presence->missed_ns = presence->checked_ns;
        return TIER_COUNT;
    }
    presence->missed_ns = 0;
    presence->sound_ns = now_ns;
    presence->due_ns =
        now_ns + CLAMP(now_ns - presence->suspected_ns, SUSPECT_PERIOD_NS, CHECK_PERIOD_NS);
    return TIER_COUNT;
}

// A copy is reported when it is made executable, but not when mremap puts it in place. That may
// come after the next check, so the checks that follow are soon, and then twice as far apart each
// time.
void presence_suspect(struct presence *presence)
{
    presence->suspected_ns = clock_now_ns();
    presence->due_ns = MIN(presence->due_ns, presence->checked_ns + SUSPECT_PERIOD_NS);
}

void presence_restart(struct presence *presence)
{
    presence->missed_ns = presence->due_ns = 0;
}
