// Events' encodings, from libpfm4 and from made-up copies of sysfs.
#include "profiler/events/event_name.h"
#include "tests/unit/made_up_sysfs.h"

static void put_imc(const char *folder, const char *type, bool named)
{
    put(folder, "type", type);
    put(folder, "cpumask", "0,28");
    put(folder, "format/event", "config:0-7");
    put(folder, "format/umask", "config:8-15");
    if (!named)
        return;
    put(folder, "events/cas_count_read", "event=0x04,umask=0x03");
    put(folder, "events/cas_count_read.scale", "6.103515625e-5");
    put(folder, "events/cas_count_read.unit", "MiB");
    put(folder, "events/cas_count_write", "event=0x04,umask=0x0c");
}

static void put_data_fabric(void)
{
    put(DEVICES "amd_df", "type", "11");
    put(DEVICES "amd_df", "cpumask", "0");
    put(DEVICES "amd_df", "format/event", "config:0-7,32-35,59-60");
    put(DEVICES "amd_df", "format/umask", "config:8-15");
}

// `want` has "TYPE:CONFIG@CPU/SOCKET" for each event.
static void assert_events(const GArray *events, const char *want)
{
    g_autoptr(GString) got = g_string_new(NULL);
    for (guint i = 0; i < events->len; i++) {
        const struct pmu_event *event = &g_array_index(events, struct pmu_event, i);
        g_string_append_printf(got, "%s%u:%llx@%d/%d", i ? " " : "", event->attr.type,
                               event->attr.config, event->cpu, event->socket);
        // Uncore drivers refuse these.
        g_assert_false(event->attr.exclude_kernel || event->attr.exclude_hv ||
                       event->attr.exclude_guest || event->attr.sample_period);
    }
    g_assert_cmpstr(got->str, ==, want);
}

static void test_names(void)
{
    put_sockets();
    put_imc(DEVICES "uncore_imc_0", "13", true);
    put_data_fabric();
    static const char *const cases[][2] = {
        {"page-faults", "1:2@-1/0"},
        {"instructions", "0:1@-1/0"},
        {"cas_count_write", "13:c04@0/0 13:c04@28/1"},
        {"uncore_imc/cas_count_read,umask=1/", "13:104@0/0 13:104@28/1"},
        {"amd_df/event=0x3fff/", "11:1800000f000000ff@0/0"},
        {"amd_df/config=0x12/", "11:12@0/0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) events = event_name_encode(sysfs, cases[i][0], NULL);
        assert_events(events, cases[i][1]);
    }
    g_autoptr(GArray) scaled = event_name_encode(sysfs, "cas_count_read", NULL);
    g_assert_cmpfloat(g_array_index(scaled, struct pmu_event, 0).scale * (1 << 20), ==, 64);
    g_assert_cmpstr(g_array_index(scaled, struct pmu_event, 0).unit, ==, "MiB");
}

// As for libpfm4's uncore events, which it encodes only where the hardware is.
static void test_placing(void)
{
    put_sockets();
    put_imc(DEVICES "uncore_imc_0", "13", false);
    put(DEVICES "msr", "type", "14");
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct pmu_event));
    for (uint32_t type = 13; type <= 15; type++)
        pmu_place(sysfs, (struct pmu_event){.attr = {.type = type, .config = 1}, .cpu = -1},
                  events);
    assert_events(events, "13:1@0/0 13:1@28/1 14:1@-1/0 15:1@-1/0");
}

static void test_bad_names(void)
{
    put_imc(DEVICES "uncore_imc_0", "13", true);
    static const char *const cases[][2] = {
        {"page-fualts", "did you mean page-faults"},
        {"cas_count_raed", "did you mean uncore_imc_0/cas_count_read/"},
        {"qqqqqqqq", "try a name such as"},
        {"uncore_imc/event=0x100/", "fits 'event'"},
        {"uncore_imc/event=/", "fits 'event'"},
        {"uncore_imc/colour=1/", "no event or field 'colour'"},
        {"uncore_imc/,/", "no event or field"},
        {"nowhere/event=1/", "has no 'nowhere'"},
        {"//", "unknown event"},
        {"", "unknown event"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(event_name_encode(sysfs, cases[i][0], &error));
        g_assert_error(error, STALL_ERROR, STALL_ERROR_USAGE);
        g_test_message("%s", error->message);
        g_assert_nonnull(strstr(error->message, cases[i][1]));
    }
}

static void test_software_events(void)
{
    static const struct {
        const char *name;
        uint64_t config;
    } cases[] = {{"alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS},
                 {"emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS},
                 {"dummy", PERF_COUNT_SW_DUMMY}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) events = event_name_encode(sysfs, cases[i].name, NULL);
        const struct perf_event_attr *attr = &g_array_index(events, struct pmu_event, 0).attr;
        g_assert_cmpuint(attr->type, ==, PERF_TYPE_SOFTWARE);
        g_assert_cmpuint(attr->config, ==, cases[i].config);
    }
}

static void test_lists(void)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    event_name_split("cycles,cpu/event=1,umask=2/,cycles,cs", names);
    g_ptr_array_add(names, NULL);
    g_assert_cmpstrv(names->pdata,
                     ((const char *[]){"cycles", "cpu/event=1,umask=2/", "cs", NULL}));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/events/names", test_names, in_empty_folder);
    g_test_add_data_func("/events/placing", test_placing, in_empty_folder);
    g_test_add_data_func("/events/bad-names", test_bad_names, in_empty_folder);
    g_test_add_data_func("/events/lists", test_lists, in_empty_folder);
    g_test_add_data_func("/events/software", test_software_events, in_empty_folder);
    return g_test_run();
}
