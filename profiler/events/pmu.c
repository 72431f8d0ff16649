#include "profiler/events/pmu.h"

#include "profiler/host/files.h"

#include <stdio.h>
#include <stdlib.h>

#define DEVICES "bus/event_source/devices"
enum { MOST_CPUS = 1 << 16 };

const char *pmu_sysfs(void)
{
    const char *copy = g_getenv("STALLSCOPE_SYSFS");
    return copy && *copy ? copy : "/sys";
}

// The file's text without its newline, or NULL.
G_GNUC_PRINTF(1, 2) static char *read_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = host_read(NULL, "%s", path);
    return text ? g_strstrip(text) : NULL;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_folder(const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(HostFolder) folder = host_folder_open(path);
    for (const char *name; (name = host_folder_next(folder));)
        if (!strchr(name, '.')) // NAME.scale and NAME.unit describe NAME
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    return names;
}

GPtrArray *pmu_list(const char *sysfs)
{
    g_autofree char *path = g_build_filename(sysfs, DEVICES, NULL);
    return list_folder(path);
}

GPtrArray *pmu_aliases(const char *sysfs, const char *pmu)
{
    g_autofree char *path = g_build_filename(sysfs, DEVICES, pmu, "events", NULL);
    return list_folder(path);
}

// Whether `pmu` is `family` itself or one of its numbered boxes, as uncore_imc_3 is of uncore_imc.
static bool is_of_family(const char *pmu, const char *family)
{
    if (!g_str_has_prefix(pmu, family))
        return false;
    const char *rest = pmu + strlen(family);
    // Arm's boxes go by their addresses.
    return !*rest || (*rest == '_' && g_ascii_isdigit(rest[1]) &&
                      g_ascii_string_to_unsigned(rest + 1, 16, 0, G_MAXUINT64, NULL, NULL));
}

// One that has another name than "cpu" lists the CPUs that it serves.
static bool is_of_cores(const char *sysfs, const char *pmu)
{
    if (g_str_equal(pmu, "cpu"))
        return true;
    g_autofree char *cpus = read_line("%s/" DEVICES "/%s/cpus", sysfs, pmu);
    return cpus && *cpus;
}

static GPtrArray *list_family(const char *sysfs, const char *family)
{
    GPtrArray *pmus = pmu_list(sysfs);
    for (guint i = pmus->len; i-- > 0;)
        if (g_str_equal(family, "cpu") ? !is_of_cores(sysfs, pmus->pdata[i])
                                       : !is_of_family(pmus->pdata[i], family))
            g_ptr_array_remove_index(pmus, i);
    return pmus;
}

int pmu_core_kinds(const char *sysfs)
{
    g_autoptr(GPtrArray) pmus = list_family(sysfs, "cpu");
    return (int)pmus->len;
}

// Takes the next range off a list such as "0-7,32-35".
static bool next_range(const char **list, int limit, int *first, int *last)
{
    if (!g_ascii_isdigit(**list))
        return false;
    char *end;
    long low = strtol(*list, &end, 10), high = *end == '-' ? strtol(end + 1, &end, 10) : low;
    *list = end + (*end == ',');
    *first = (int)low;
    *last = (int)high;
    return low <= high && high < limit;
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    return g_str_equal(name, "config")    ? &attr->config
           : g_str_equal(name, "config1") ? &attr->config1
           : g_str_equal(name, "config2") ? &attr->config2
                                          : NULL;
}

// `format` is like "config:0-7,32-35": the value's bits fill those ranges, lowest first.
static bool set_bits(struct perf_event_attr *attr, const char *format, uint64_t value)
{
    g_auto(GStrv) parts = g_strsplit(format, ":", 2);
    __u64 *word = parts[0] && parts[1] ? config_word(attr, parts[0]) : NULL;
    if (!word)
        return false;
    const char *ranges = parts[1];
    for (int first, last; next_range(&ranges, 64, &first, &last);)
        for (int bit = first; bit <= last; bit++, value >>= 1)
            *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
    return value == 0;
}

static bool apply_field(const char *folder, const char *term, struct pmu_event *event,
                        GError **error)
{
    g_auto(GStrv) parts = g_strsplit(term, "=", 2);
    const char *name = parts[0] ? parts[0] : "", *number = parts[0] && parts[1] ? parts[1] : "1";
    g_autofree char *format = config_word(&event->attr, name)
                                  ? g_strconcat(name, ":0-63", NULL)
                                  : read_line("%s/format/%s", folder, name);
    if (!format)
        return stall_fail(error, STALL_ERROR_USAGE, "%s has no event or field '%s'", folder, name);
    bool hexadecimal = g_ascii_strncasecmp(number, "0x", 2) == 0;
    guint64 value;
    if (!g_ascii_string_to_unsigned(number + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, 0,
                                    G_MAXUINT64, &value, NULL) ||
        !set_bits(&event->attr, format, value))
        return stall_fail(error, STALL_ERROR_USAGE, "'%s' is not a number that fits '%s' (%s)",
                          number, name, format);
    return true;
}

static bool apply_term(const char *folder, const char *term, struct pmu_event *event,
                       GError **error)
{
    g_autofree char *definition = read_line("%s/events/%s", folder, term);
    if (!definition)
        return apply_field(folder, term, event, error);
    g_autofree char *scale = read_line("%s/events/%s.scale", folder, term);
    g_autofree char *unit = read_line("%s/events/%s.unit", folder, term);
    if (scale && g_ascii_strtod(scale, NULL) > 0)
        event->scale = g_ascii_strtod(scale, NULL);
    g_strlcpy(event->unit, unit ? unit : "", sizeof event->unit);

    g_auto(GStrv) fields = g_strsplit(definition, ",", -1);
    for (char **field = fields; *field; field++)
        if (!g_str_has_suffix(*field, "=?") && !apply_field(folder, *field, event, error))
            return false;
    return true;
}

static void add_for_each_cpu(const char *sysfs, const char *pmu, struct pmu_event event,
                             GArray *events)
{
    event.is_of_core = is_of_cores(sysfs, pmu);
    int kinds = event.is_of_core ? pmu_core_kinds(sysfs) : 0;
    event.core_kinds = kinds > 1 ? kinds : 0;
    g_autofree char *mask = read_line("%s/" DEVICES "/%s/cpumask", sysfs, pmu);
    if (!mask)
        g_array_append_val(events, event);
    const char *ranges = mask ? mask : "";
    for (int first, last; next_range(&ranges, MOST_CPUS, &first, &last);)
        for (event.cpu = first; event.cpu <= last; event.cpu++) {
            g_autofree char *socket = read_line(
                "%s/devices/system/cpu/cpu%d/topology/physical_package_id", sysfs, event.cpu);
            event.socket = socket ? (int)g_ascii_strtoll(socket, NULL, 10) : 0;
            g_array_append_val(events, event);
        }
}

static bool read_type(const char *folder, uint32_t *type)
{
    g_autofree char *text = read_line("%s/type", folder);
    guint64 number;
    if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32, &number, NULL))
        return false;
    *type = (uint32_t)number;
    return true;
}

// A generic event counts on one kind of core, whose PMU's type is the upper half of its config.
static void place_generic(const char *sysfs, struct pmu_event event, GArray *events)
{
    enum { TYPE_SHIFT = 32 }; // PERF_PMU_TYPE_SHIFT, which older headers lack
    g_autoptr(GPtrArray) pmus = list_family(sysfs, "cpu");
    if (pmus->len < 2) {
        g_array_append_val(events, event);
        return;
    }
    for (guint i = 0; i < pmus->len; i++) {
        g_autofree char *folder = g_build_filename(sysfs, DEVICES, pmus->pdata[i], NULL);
        uint32_t type = 0;
        read_type(folder, &type);
        event.attr.config = (uint64_t)type << TYPE_SHIFT | (uint32_t)event.attr.config;
        add_for_each_cpu(sysfs, pmus->pdata[i], event, events);
    }
}

void pmu_place(const char *sysfs, struct pmu_event event, GArray *events)
{
    bool is_generic =
        event.attr.type == PERF_TYPE_HARDWARE || event.attr.type == PERF_TYPE_HW_CACHE;
    event.is_of_core = is_generic || event.attr.type == PERF_TYPE_RAW;
    if (is_generic) {
        place_generic(sysfs, event, events);
        return;
    }
    // The other types that the kernel's interface fixes follow threads onto any core.
    bool has_own_pmu = event.attr.type >= PERF_TYPE_MAX || event.attr.type == PERF_TYPE_RAW;
    g_autoptr(GPtrArray) pmus = has_own_pmu ? pmu_list(sysfs) : NULL;
    for (guint i = 0; pmus && i < pmus->len; i++) {
        g_autofree char *folder = g_build_filename(sysfs, DEVICES, pmus->pdata[i], NULL);
        uint32_t type;
        if (read_type(folder, &type) && type == event.attr.type) {
            add_for_each_cpu(sysfs, pmus->pdata[i], event, events);
            return;
        }
    }
    g_array_append_val(events, event);
}

static bool encode_one(const char *sysfs, const char *pmu, const char *terms, GArray *events,
                       GError **error)
{
    g_autofree char *folder = g_build_filename(sysfs, DEVICES, pmu, NULL);
    struct pmu_event event = {.scale = 1, .cpu = -1};
    if (!read_type(folder, &event.attr.type))
        return stall_fail(error, STALL_ERROR_INPUT, "cannot read a number from %s/type", folder);
    g_auto(GStrv) list = g_strsplit(terms, ",", -1);
    for (char **term = list; *term; term++)
        if (!apply_term(folder, *term, &event, error))
            return false;
    add_for_each_cpu(sysfs, pmu, event, events);
    return true;
}

bool pmu_encode(const char *sysfs, const char *family, const char *terms, GArray *events,
                GError **error)
{
    g_autoptr(GPtrArray) pmus = list_family(sysfs, family);
    guint before = events->len;
    for (guint i = 0; i < pmus->len; i++)
        if (!encode_one(sysfs, pmus->pdata[i], terms, events, error)) {
            g_array_set_size(events, before);
            return false;
        }
    return events->len > before ||
           stall_fail(error, STALL_ERROR_USAGE, "%s/" DEVICES " has no '%s'", sysfs, family);
}

uint64_t pmu_enabled_ns(const GArray *events, uint64_t enabled_ns, uint64_t running_ns)
{
    guint kinds = (guint)g_array_index(events, struct pmu_event, 0).core_kinds;
    if (kinds == 0)
        return enabled_ns;
    // Without an event on each kind, multiplexing cannot be told from time on the others.
    return events->len == kinds ? enabled_ns / kinds : running_ns;
}
