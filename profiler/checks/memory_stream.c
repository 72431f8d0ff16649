#include "profiler/checks/memory_stream.h"

#include "profiler/host/clock.h"
#include "profiler/host/files.h"
#include "profiler/sources/cgroup.h"
#include "schema/series_names.h"

#define MIB ((size_t)1 << 20)
// Sysfs may not show a cache that is outside the cores, as on Arm's servers.
#define HIDDEN_CACHE_BYTES (32 * MIB)
#define MOST_BYTES (2048 * MIB)

struct memory_stream_size memory_stream_size_for(const char *sysfs, uint64_t spare_bytes)
{
    struct memory_stream_size size = {0};
    g_autofree char *pattern = g_strconcat(sysfs, "/devices/system/cpu/cpu0/cache/*/size", NULL);
    g_auto(GStrv) files = host_glob(pattern);
    for (char **file = files; *file; file++) {
        g_autofree char *text = host_read(NULL, "%s", *file); // "32768K"
        size_t bytes = text ? g_ascii_strtoull(text, NULL, 10) * 1024 : 0;
        size.cache_bytes = MAX(size.cache_bytes, bytes);
    }
    // A cache may keep a part of a stream that does not fit, up to its own size.
    size_t held_bytes = MAX(size.cache_bytes, HIDDEN_CACHE_BYTES);
    size_t wanted_bytes = MIN(16 * held_bytes, MOST_BYTES);
    size.bytes = MAX(MIB, MIN(wanted_bytes, spare_bytes / 2 / MIB * MIB));
    size.cached_share = MIN(1, (double)held_bytes / (double)size.bytes);
    return size;
}

static uint64_t number_in(const char *folder, const char *name, uint64_t otherwise)
{
    g_autofree char *text = host_read(NULL, "%s/%s", folder, name);
    return text && g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : otherwise;
}

static uint64_t spare_in_cgroup(const char *folder)
{
    uint64_t limit =
        number_in(folder, "memory.max", number_in(folder, "memory.limit_in_bytes", UINT64_MAX));
    uint64_t used =
        number_in(folder, "memory.current", number_in(folder, "memory.usage_in_bytes", 0));
    return limit - MIN(limit, used);
}

uint64_t memory_stream_spare_bytes(void)
{
    static const char label[] = "MemAvailable:";
    g_autofree char *text = host_read(NULL, "/proc/meminfo");
    const char *line = text ? strstr(text, label) : NULL;
    uint64_t spare = line ? g_ascii_strtoull(line + strlen(label), NULL, 10) * 1024 : 0;

    g_autofree char *name = cgroup_name("/proc", host_pid(), "memory");
    struct cgroup_place place = {0};
    if (!name || !name[0] || !cgroup_locate("/proc", host_pid(), name, &place))
        return spare;
    g_autofree char *folder = place.folder;
    for (char *end = folder + strlen(folder); end && end >= folder + place.mount_length;
         end = strrchr(folder, '/')) {
        *end = '\0';
        uint64_t here = spare_in_cgroup(folder);
        spare = MIN(spare, here);
    }
    return spare;
}

uint64_t *memory_stream_new(size_t bytes, GError **error)
{
    uint64_t *buffer = g_try_malloc(bytes);
    if (!buffer) {
        g_set_error(error, STALL_ERROR, STALL_ERROR_FAILED,
                    "cannot have %zu MiB of memory to stream through", bytes / MIB);
        return NULL;
    }
    // Pages that were alike could be merged into one, which a cache would hold.
    for (size_t i = 0; i < bytes / sizeof *buffer; i += CACHE_LINE_BYTES / sizeof *buffer)
        buffer[i] = i;
    return buffer;
}

// A sanitizer's own loads would be counted too.
__attribute__((no_sanitize("address", "undefined"))) double
memory_stream_run(uint64_t *buffer, size_t bytes, bool stores, int64_t length_ns)
{
    volatile uint64_t *words = buffer;
    int64_t end_ns = clock_now_ns() + length_ns;
    uint64_t passes = 0;
    do {
        passes++;
        for (size_t i = 0; i < bytes / sizeof *words; i += CACHE_LINE_BYTES / sizeof *words)
            if (stores)
                words[i] = i + passes;
            else
                (void)words[i];
    } while (clock_now_ns() < end_ns);
    return (double)passes * (double)bytes;
}
