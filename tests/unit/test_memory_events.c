// Events' encodings, from libpfm4 and from made-up copies of sysfs.
#include "profiler/events/event_name.h"
#include "profiler/events/memory_events.h"
#include "tests/unit/helpers.h"

#include <glib/gstdio.h>

#define DEVICES "bus/event_source/devices/"
#define SKYLAKE "ven0000fam0006mod0055"
#define ICE_LAKE "ven0000fam0006mod006A"
#define SAPPHIRE_RAPIDS "ven0000fam0006mod008F"
#define ZEN2 "ven0002fam0017mod0031"
#define ZEN3 "ven0002fam0019mod0001"
#define ZEN4 "ven0002fam0019mod0011"
#define ZEN5 "ven0002fam001Amod0002"

static char *sysfs; // an empty folder for each test

static void put(const char *folder, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(sysfs, folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path), *line = g_strconcat(text, "\n", NULL);
    g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
    g_assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

// Two sockets, whose first CPUs are 0 and 28.
static const struct memory_model *put_processor(const char *id)
{
    g_autofree char *modalias = g_strconcat("cpu:type:x86,", id, ":feature:,0000,0001", NULL);
    put("devices/system/cpu", "modalias", modalias);
    put("devices/system/cpu", "cpu0/topology/physical_package_id", "0");
    put("devices/system/cpu", "cpu28/topology/physical_package_id", "1");
    return memory_model_find(sysfs);
}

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

static void test_own_traffic(void)
{
    static const struct {
        const char *id, *name;
        const char *libpfm; // the table that libpfm4 4.13 chooses there; NULL if it has none
        uint64_t config, config1, second_config;
    } cases[] = {
        // Bits 26 to 29 are local and remote memory, as in Intel's L3_MISS.ANY_SNOOP.
        {SKYLAKE, "Skylake-SP", "skx::", 0x1b7, 0x3fbc0005b7},
        {ICE_LAKE, "Ice Lake", "icx::", 0x1b7, 0x73c000477, 0x1b7},
        {"ven0000fam0006mod006C", "Ice Lake", NULL, 0x1b7, 0x73c000477, 0x1b7},
        {SAPPHIRE_RAPIDS, "Sapphire Rapids", "spr::", 0x12a, 0x73c004477, 0x12a},
        {"ven0000fam0006mod00CF", "Sapphire Rapids", NULL, 0x12a, 0x73c004477, 0x12a},
        {ZEN2, "Zen 2", "amd64_fam17h_zen2::", 0x4843, 0, 0x1f72},
        {ZEN3, "Zen 3", "amd64_fam19h_zen3::", 0x4844, 0, 0x1f72},
        {"ven0002fam0019mod0021", "Zen 3", "amd64_fam19h_zen3::", 0x4844, 0, 0x1f72},
        {ZEN4, "Zen 4", "amd64_fam19h_zen4::", 0x4844, 0, 0x1f72},
        {"ven0002fam0019mod00A0", "Zen 4", NULL, 0x4844, 0, 0x1f72},
        {ZEN5, "Zen 5", NULL, 0x4844, 0, 0x1f72},
    };
    put(DEVICES "cpu", "type", "4");
    put(DEVICES "cpu", "format/event", "config:0-7");
    put(DEVICES "cpu", "format/umask", "config:8-15");
    put(DEVICES "cpu", "format/offcore_rsp", "config1:0-63");
    g_autoptr(GArray) newest =
        event_name_encode(sysfs, "amd64_fam19h_zen4::RETIRED_INSTRUCTIONS", NULL);
    if (!newest) {
        g_test_skip("libpfm4 is older than 4.13");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct memory_model *model = put_processor(cases[i].id);
        g_assert_cmpstr(model->name, ==, cases[i].name);
        bool is_named = g_ascii_isupper(*model->fills[0]);
        g_assert_true(!is_named || cases[i].libpfm);
        g_autofree char *name = g_strconcat(is_named ? cases[i].libpfm : "", model->fills[0], NULL);
        g_autoptr(GError) error = NULL;
        g_autoptr(GArray) first = event_name_encode(sysfs, name, &error);
        g_assert_no_error(error);
        const struct perf_event_attr *attr = &g_array_index(first, struct pmu_event, 0).attr;
        g_assert_cmpuint(attr->type, ==, PERF_TYPE_RAW);
        g_assert_cmphex(attr->config, ==, cases[i].config);
        g_assert_cmphex(attr->config1, ==, cases[i].config1);
        g_autoptr(GArray) second =
            model->fills[1] ? event_name_encode(sysfs, model->fills[1], NULL) : NULL;
        g_assert_cmphex(second ? g_array_index(second, struct pmu_event, 0).attr.config : 0, ==,
                        cases[i].second_config);
        if (second && cases[i].config1) // OCR.HWPF_L3.L3_MISS
            g_assert_cmphex(g_array_index(second, struct pmu_event, 0).attr.config1, ==,
                            0x94002380);
    }
    g_assert_cmpstr(put_processor("ven0000fam0006mod0097")->name, ==, "Intel");
    g_assert_null(put_processor("ven0002fam0017mod0001")->fills[0]);
    g_assert_null(put_processor("")->fills[0]);
}

static void test_intel_by_name(void)
{
    put_imc(DEVICES "uncore_imc_0", "13", true);
    put_imc(DEVICES "uncore_imc_1", "14", true);
    put_imc(DEVICES "uncore_imc_free_running_0", "15", true);
    g_auto(Controllers) found = controllers_find(sysfs, put_processor(SKYLAKE));
    assert_events(found.reads, "13:304@0/0 13:304@28/1 14:304@0/0 14:304@28/1");
    assert_events(found.writes, "13:c04@0/0 13:c04@28/1 14:c04@0/0 14:c04@28/1");
    assert_events(found.sums, "");
}

static void test_intel_by_table(void)
{
    static const char *const cases[][3] = {
        {SKYLAKE, "13:304@0/0 13:304@28/1", "13:c04@0/0 13:c04@28/1"},
        {ICE_LAKE, "13:f04@0/0 13:f04@28/1", "13:3004@0/0 13:3004@28/1"},
        {SAPPHIRE_RAPIDS, "13:cf05@0/0 13:cf05@28/1", "13:f005@0/0 13:f005@28/1"},
        {"ven0000fam0006mod009E", "", ""},
    };
    put_imc(DEVICES "uncore_imc_0", "13", false);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(Controllers) found = controllers_find(sysfs, put_processor(cases[i][0]));
        assert_events(found.reads, cases[i][1]);
        assert_events(found.writes, cases[i][2]);
    }
}

// The named events are those of one scheduler.
static void test_two_schedulers(void)
{
    put_imc(DEVICES "uncore_imc_0", "13", true);
    g_auto(Controllers) found = controllers_find(sysfs, put_processor("ven0000fam0006mod00AD"));
    assert_events(found.reads, "13:cf05@0/0 13:cf05@28/1 13:cf06@0/0 13:cf06@28/1");
    assert_events(found.writes, "13:f005@0/0 13:f005@28/1 13:f006@0/0 13:f006@28/1");
}

static void test_amd(void)
{
    put_data_fabric();
    for (const char *const *id = (const char *[]){ZEN2, ZEN3, NULL}; *id; id++) {
        g_auto(Controllers) found = controllers_find(sysfs, put_processor(*id));
        assert_events(found.reads, "");
        assert_events(found.sums,
                      "11:3807@0/0 11:3847@0/0 11:3887@0/0 11:38c7@0/0 11:100003807@0/0 "
                      "11:100003847@0/0 11:100003887@0/0 11:1000038c7@0/0");
    }
    g_auto(Controllers) old_kernel = controllers_find(sysfs, put_processor(ZEN4));
    assert_events(old_kernel.sums, ""); // its data fabric numbers events otherwise

    static const char *const boxes[][3] = {{DEVICES "amd_umc_0", "20", "0"},
                                           {DEVICES "amd_umc_12", "32", "28"}};
    for (size_t i = 0; i < G_N_ELEMENTS(boxes); i++) {
        put(boxes[i][0], "type", boxes[i][1]);
        put(boxes[i][0], "cpumask", boxes[i][2]);
        put(boxes[i][0], "format/event", "config:0-7");
        put(boxes[i][0], "format/rdwrmask", "config:8-9");
    }
    for (const char *const *id = (const char *[]){ZEN4, ZEN5, NULL}; *id; id++) {
        g_auto(Controllers) found = controllers_find(sysfs, put_processor(*id));
        assert_events(found.reads, "20:10a@0/0 32:10a@28/1");
        assert_events(found.writes, "20:20a@0/0 32:20a@28/1");
    }
}

static void test_names(void)
{
    put_processor(SKYLAKE);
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
    put_processor(SKYLAKE);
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

static void in_empty_folder(const void *test)
{
    sysfs = g_dir_make_tmp("stallscope-sysfs-XXXXXX", NULL);
    ((GTestFunc)test)();
    remove_tree(sysfs);
    g_free(sysfs);
}

int main(int argc, char **argv)
{
    g_setenv("LIBPFM_ENCODE_INACTIVE", "1", true);
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/events/own-traffic", test_own_traffic, in_empty_folder);
    g_test_add_data_func("/events/intel-by-name", test_intel_by_name, in_empty_folder);
    g_test_add_data_func("/events/intel-by-table", test_intel_by_table, in_empty_folder);
    g_test_add_data_func("/events/two-schedulers", test_two_schedulers, in_empty_folder);
    g_test_add_data_func("/events/amd", test_amd, in_empty_folder);
    g_test_add_data_func("/events/names", test_names, in_empty_folder);
    g_test_add_data_func("/events/placing", test_placing, in_empty_folder);
    g_test_add_data_func("/events/bad-names", test_bad_names, in_empty_folder);
    g_test_add_data_func("/events/lists", test_lists, in_empty_folder);
    g_test_add_data_func("/events/software", test_software_events, in_empty_folder);
    return g_test_run();
}
