// The counters of traffic that each family of processors gets, from made-up copies of sysfs.
//
// "perfmon" is github.com/intel/perfmon, "pmu-events" is Linux's tools/perf/pmu-events/arch, and
// other paths are Linux's. Processors' numbers are from pmu-events' mapfile.csv.
#include "profiler/checks/memory_stream.h"
#include "profiler/events/event_name.h"
#include "profiler/events/memory_events.h"
#include "profiler/events/perf.h"
#include "profiler/events/resctrl.h"
#include "tests/unit/made_up_sysfs.h"

#include <errno.h>

// A PMU is its name and then FILE:TEXT for each of its files, between spaces.
#define X86_FORMAT " format/event:config:0-7 format/umask:config:8-15"
#define INTEL_EVENTS X86_FORMAT " events/cache-misses:event=0x2e,umask=0x41"
#define INTEL_CORE "cpu type:4 format/offcore_rsp:config1:0-63" INTEL_EVENTS
#define P_CORES "cpu_core type:4 cpus:0-15" INTEL_EVENTS
#define E_CORES "cpu_atom type:10 cpus:16-23" INTEL_EVENTS
#define AMD_CORE "cpu type:4 format/event:config:0-7,32-35 format/umask:config:8-15"
#define ARM_PMU "armv8_pmuv3_0 type:8 cpus:0-63 format/event:config:0-15"
#define ARM_CORE ARM_PMU " events/ll_cache_miss_rd:event=0x0037"
// These names are of one scheduler, as in a kernel that takes Granite Rapids for Sapphire Rapids.
#define CAS " events/cas_count_read:event=5,umask=0xcf events/cas_count_write:event=5,umask=0xf0"
#define IMC "uncore_imc_0 type:13 cpumask:0" X86_FORMAT
#define FREE_RUNNING(n, type)                                                                      \
    "uncore_imc_free_running_" #n " type:" #type " cpumask:0" X86_FORMAT                           \
    " events/data_read:event=0xff,umask=0x20 events/data_write:event=0xff,umask=0x30"
#define FABRIC                                                                                     \
    "amd_df type:11 cpumask:0 format/event:config:0-7,32-35,59-60 format/umask:config:8-15"
#define UMC(n, type, cpu)                                                                          \
    "amd_umc_" #n " type:" #type " cpumask:" #cpu                                                  \
    " format/event:config:0-7 format/rdwrmask:config:8-9"
#define MESH                                                                                       \
    "arm_cmn_0 type:12 cpumask:0 format/type:config:0-15 format/eventid:config:16-26 "             \
    "events/hnf_mc_reqs:type=0x5,eventid=0xd"

#define INTEL(model) "ven0000fam0006mod00" #model ":feature:,0000"
#define AMD(family, model) "ven0002fam00" #family "mod00" #model ":feature:,0000"
#define GUEST ",009F"

// What is opened, as "SERIES*BYTES TYPE:CONFIG[:CONFIG1][@CPU]...;" for each counter.
#define OWN(events) "target.dram*64 " events ";"
#define BOTH_WAYS(reads, writes) "dram.read*64 " reads ";dram.write*64 " writes ";"
#define MISSES OWN("4:412e")
#define ZEN_FILLS OWN("4:4844") OWN("4:1f72")
#define TWO_SCHEDULERS BOTH_WAYS("13:cf05@0 13:cf06@0", "13:f005@0 13:f006@0")
#define EIGHT_CHANNELS                                                                             \
    "dram.sum*64 11:3807@0 11:3847@0 11:3887@0 11:38c7@0 11:100003807@0 11:100003847@0 "           \
    "11:100003887@0 11:1000038c7@0;"

struct expectation {
    enum traffic_trust trust;
    const char *opened;
    const char *told; // a part of the reason or the remedy; NULL if there is none
};

static const struct family {
    const char *source, *id; // the id is of a modalias, or else a MIDR
    const char *pmus[5];
    struct expectation own, machine;
    int offcore_error, uncore_error;
} families[] = {
    {"perfmon SKX: ALL_DATA_RD (0x3fbc000491) | ALL_RFO (0x3fbc000122) | code (4); CAS_COUNT",
     INTEL(55),
     {INTEL_CORE, "uncore_imc_0 type:13 cpumask:0,28" X86_FORMAT,
      "uncore_imc_1 type:14 cpumask:0,28" X86_FORMAT, FREE_RUNNING(0, 15)},
     {TRAFFIC_SOUND, OWN("4:1b7:3fbc0005b7")},
     {TRAFFIC_SOUND, "dram.read*64 13:304@0 14:304@0;dram.read*64 13:304@28 14:304@28;"
                     "dram.write*64 13:c04@0 14:c04@0;dram.write*64 13:c04@28 14:c04@28;"}},
    {"perfmon ICX: OCR.READS_TO_CORE.DRAM, OCR.HWPF_L3.L3_MISS, UNC_M_CAS_COUNT",
     INTEL(6A),
     {INTEL_CORE, IMC},
     {TRAFFIC_SOUND, OWN("4:1b7:73c000477") OWN("4:1b7:94002380")},
     {TRAFFIC_SOUND, BOTH_WAYS("13:f04@0", "13:3004@0")}},
    {"the same, for Ice Lake D and an ordinary user",
     INTEL(6C),
     {INTEL_CORE, IMC},
     {TRAFFIC_SOUND, OWN("4:1b7:73c000477") OWN("4:1b7:94002380")},
     {TRAFFIC_ABSENT, "", "as root"},
     .uncore_error = EACCES},
    {"perfmon SPR: the same names",
     INTEL(8F),
     {INTEL_CORE, IMC},
     {TRAFFIC_SOUND, OWN("4:12a:73c004477") OWN("4:12a:94002380")},
     {TRAFFIC_SOUND, BOTH_WAYS("13:cf05@0", "13:f005@0")}},
    {"perfmon EMR: the same names",
     INTEL(CF),
     {INTEL_CORE, IMC},
     {TRAFFIC_SOUND, OWN("4:12a:73c004477") OWN("4:12a:94002380")},
     {TRAFFIC_SOUND, BOTH_WAYS("13:cf05@0", "13:f005@0")}},
    {"perfmon GNR: OCR.READS_TO_CORE.DRAM, UNC_M_CAS_COUNT_SCH0 and _SCH1",
     INTEL(AD),
     {INTEL_CORE, IMC CAS},
     {TRAFFIC_PARTIAL, OWN("4:12a:73c004477")},
     {TRAFFIC_SOUND, TWO_SCHEDULERS}},
    {"perfmon SRF: LONGEST_LAT_CACHE.MISS, UNC_M_CAS_COUNT_SCH0 and _SCH1",
     INTEL(AF),
     {INTEL_CORE, IMC},
     {TRAFFIC_PARTIAL, MISSES},
     {TRAFFIC_SOUND, TWO_SCHEDULERS}},
    {"perfmon CWF: the same names",
     INTEL(DD),
     {INTEL_CORE, IMC CAS},
     {TRAFFIC_PARTIAL, MISSES},
     {TRAFFIC_SOUND, TWO_SCHEDULERS}},
    {"a Xeon that is in no table",
     "ven0000fam0013mod0001:feature:",
     {INTEL_CORE, IMC CAS},
     {TRAFFIC_PARTIAL, MISSES},
     {TRAFFIC_UNPROVEN, BOTH_WAYS("13:cf05@0", "13:f005@0"), "intel-13-01"}},
    {"arch/x86/events/intel/uncore_snb.c: snb_uncore_imc_events",
     INTEL(9E),
     {INTEL_CORE, "uncore_imc type:13 cpumask:0 events/data_reads:event=1 "
                  "events/data_writes:event=2" X86_FORMAT},
     {TRAFFIC_PARTIAL, MISSES},
     {TRAFFIC_SOUND, BOTH_WAYS("13:1@0", "13:2@0")}},
    {"perfmon ADL: LONGEST_LAT_CACHE.MISS; uncore_snb.c: tgl_uncore_imc_events",
     INTEL(97),
     {P_CORES, E_CORES, IMC, FREE_RUNNING(0, 20), FREE_RUNNING(1, 21)},
     {TRAFFIC_PARTIAL, OWN("10:412e 4:412e")},
     {TRAFFIC_SOUND, BOTH_WAYS("20:20ff@0 21:20ff@0", "20:30ff@0 21:30ff@0")}},
    {"arch/x86/events/core.c: x86_pmu_extra_regs gives ENXIO under KVM",
     INTEL(8F) GUEST,
     {INTEL_CORE},
     {TRAFFIC_PARTIAL, MISSES, "virtual machine does not offer cpu/event=0x2a"},
     {TRAFFIC_ABSENT, "", "bare-metal"},
     .offcore_error = ENXIO},
    {"a guest with no PMU",
     AMD(1A, 02) GUEST,
     {NULL},
     {TRAFFIC_ABSENT, "", "not offered here"},
     {TRAFFIC_ABSENT, "", "virtual machine"}},
    {"a guest that is shown controllers",
     AMD(19, 01) GUEST,
     {AMD_CORE, FABRIC},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_UNPROVEN, EIGHT_CHANNELS, "may not be the host's"}},
    {"Zen 1, for which we know no event",
     AMD(17, 01),
     {AMD_CORE},
     {TRAFFIC_ABSENT, "", "amd-17-01"},
     {TRAFFIC_ABSENT, "", "modprobe amd_uncore"}},
    {"pmu-events amdzen2: ls_refills_from_sys, l2_pf_miss_l2_l3, dram_channel_data_controller",
     AMD(17, 31),
     {AMD_CORE, FABRIC},
     {TRAFFIC_PARTIAL, OWN("4:4843") OWN("4:1f72")},
     {TRAFFIC_SOUND, EIGHT_CHANNELS}},
    {"pmu-events amdzen3: ls_any_fills_from_sys, and the same",
     AMD(19, 01),
     {AMD_CORE, FABRIC},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_SOUND, EIGHT_CHANNELS}},
    {"arch/x86/events/amd/uncore.c is a module that nothing loads",
     AMD(19, 21),
     {AMD_CORE},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_ABSENT, "", "modprobe amd_uncore"}},
    {"pmu-events amdzen4: ls_any_fills_from_sys.dram_io_all, umc_cas_cmd",
     AMD(19, 11),
     {AMD_CORE, FABRIC, UMC(0, 20, 0), UMC(12, 32, 28)},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_SOUND, "dram.read*64 20:10a@0;dram.read*64 32:10a@28;"
                     "dram.write*64 20:20a@0;dram.write*64 32:20a@28;"}},
    {"pmu-events amdzen4: its data fabric numbers events otherwise",
     AMD(19, A0),
     {AMD_CORE, FABRIC},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_ABSENT, "", "Linux 6.7"}},
    {"pmu-events amdzen5: the names of amdzen4",
     AMD(1A, 02),
     {AMD_CORE, UMC(0, 20, 0)},
     {TRAFFIC_SOUND, ZEN_FILLS},
     {TRAFFIC_SOUND, BOTH_WAYS("20:10a@0", "20:20a@0")}},
    {"Graviton 2, a guest; pmu-events arm64: LL_CACHE_MISS_RD",
     "0x00000000413fd0c1",
     {ARM_CORE},
     {TRAFFIC_UNPROVEN, OWN("8:37"), "not known"},
     {TRAFFIC_ABSENT, "", "modprobe arm_cmn"}},
    {"Graviton 3, bare metal; pmu-events arm64/arm/cmn: hnf_mc_reqs",
     "0x00000000411fd401",
     {ARM_CORE, MESH},
     {TRAFFIC_UNPROVEN, OWN("8:37"), "not known"},
     {TRAFFIC_UNPROVEN, "dram.sum*64 12:d0005@0;", "arm-41-d40"}},
    {"Yitian 710; Documentation/admin-guide/perf/alibaba_pmu.rst",
     "0x00000000410fd490",
     {ARM_CORE, MESH,
      "ali_drw_40021000 type:30 cpumask:0 events/hif_rd:config=2 events/hif_wr:config=1 "
      "events/hif_rmw:config=3"},
     {TRAFFIC_UNPROVEN, OWN("8:37"), "not known"},
     {TRAFFIC_SOUND, BOTH_WAYS("30:2@0", "30:1@0 30:3@0")}},
    {"Grace; NVIDIA's tuning guide: reads are beats of 32 bytes, and writes are bytes",
     "0x00000000410fd4f0",
     {ARM_CORE, "nvidia_scf_pmu_0 type:30 cpumask:0 events/cmem_rd_data:config=0x1a5 "
                "events/cmem_wr_total_bytes:config=0x1db"},
     {TRAFFIC_UNPROVEN, OWN("8:37"), "not known"},
     {TRAFFIC_UNPROVEN, "dram.read*32 30:1a5@0;dram.write*1 30:1db@0;", "nvidia_scf_pmu"}},
    {"a core without the event; drivers/perf/arm_dmc620_pmu.c",
     "0x00000000410fd083",
     {ARM_PMU, "arm_dmc620_10008c000 type:30 cpumask:0 events/clkdiv2_rdwr:config=0x12"},
     {TRAFFIC_ABSENT, "", "does not offer cpu/ll_cache_miss_rd/"},
     {TRAFFIC_UNPROVEN, "dram.sum*64 30:12@0;", "arm_dmc620"}},
};

static void put_pmu(const char *description)
{
    g_auto(GStrv) words = g_strsplit(description, " ", -1);
    g_autofree char *folder = g_strconcat(DEVICES, words[0], NULL);
    for (char **word = words + 1; *word; word++) {
        g_auto(GStrv) file = g_strsplit(*word, ":", 2);
        put(folder, file[0], file[1]);
    }
}

static void put_family(const struct family *family)
{
    bool is_arm = g_str_has_prefix(family->id, "0x");
    g_autofree char *alias = is_arm ? g_strdup("cpu:type:aarch64:feature:,0000,0001")
                                    : g_strconcat("cpu:type:x86,", family->id, NULL);
    put("devices/system/cpu", "modalias", alias);
    if (is_arm)
        put("devices/system/cpu", "cpu0/regs/identification/midr_el1", family->id);
    put_sockets();
    for (size_t i = 0; i < G_N_ELEMENTS(family->pmus) && family->pmus[i]; i++)
        put_pmu(family->pmus[i]);
}

// Stands for the kernel.
struct kernel {
    const struct family *family;
    GString *opened;
};

static void spell_events(GString *text, const GArray *events)
{
    for (guint i = 0; i < events->len; i++) {
        const struct pmu_event *event = &g_array_index(events, struct pmu_event, i);
        g_string_append_printf(text, " %u:%llx", event->attr.type, event->attr.config);
        if (event->attr.config1)
            g_string_append_printf(text, ":%llx", event->attr.config1);
        if (event->cpu >= 0)
            g_string_append_printf(text, "@%d", event->cpu);
        // Uncore drivers refuse these.
        g_assert_false(event->attr.exclude_kernel || event->attr.exclude_hv ||
                       event->attr.exclude_guest || event->attr.sample_period);
    }
}

static bool open_counters(void *data, const GArray *counters, GError **error)
{
    struct kernel *kernel = data;
    for (guint i = 0; i < counters->len; i++) {
        const struct traffic_counter *counter = &g_array_index(counters, struct traffic_counter, i);
        const struct pmu_event *first = &g_array_index(counter->events, struct pmu_event, 0);
        int cause = first->cpu >= 0       ? kernel->family->uncore_error
                    : first->attr.config1 ? kernel->family->offcore_error
                                          : 0;
        if (cause)
            return perf_fail(cause, error);
        g_string_append_printf(kernel->opened, "%s*%d", counter->series, counter->bytes);
        spell_events(kernel->opened, counter->events);
        g_string_append_c(kernel->opened, ';');
    }
    return true;
}

static void check(const struct family *family, const struct expectation *want,
                  struct traffic_choice (*choose)(const char *, const struct traffic_opener *))
{
    g_autoptr(GString) opened = g_string_new(NULL);
    struct kernel kernel = {family, opened};
    g_auto(TrafficChoice) choice = choose(sysfs, &(struct traffic_opener){open_counters, &kernel});
    g_assert_cmpstr(opened->str, ==, want->opened);
    g_assert_cmpint(choice.trust, ==, want->trust);
    g_assert_cmpint(choice.source != NULL, ==, want->trust != TRAFFIC_ABSENT);
    g_assert_cmpint(choice.remedy != NULL, ==, want->told != NULL);
    g_assert_cmpint(choice.reason != NULL, ==, want->told != NULL);
    if (want->told) {
        g_autofree char *told = g_strjoin(". ", choice.reason, choice.remedy, NULL);
        g_test_message("%s", told);
        g_assert_nonnull(strstr(told, want->told));
    }
}

static void test_families(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        g_test_message("%s", families[i].source);
        remove_tree(sysfs);
        put_family(&families[i]);
        check(&families[i], &families[i].own, traffic_open_own);
        check(&families[i], &families[i].machine, traffic_open_machine);
    }
}

// include/uapi/linux/perf_event.h has the PMU's type in the upper half of a generic event's config.
static void test_hybrid(void)
{
    // A thread ran for 100 ns, 60 on one kind of core and 40 on the other. Each event was enabled
    // throughout.
    static const struct {
        const char *name, *events;
        uint64_t enabled_ns, running_ns, scale_by_ns;
    } cases[] = {
        {"instructions", " 0:a00000001 0:400000001", 200, 100, 100},
        {"cycles", " 0:a00000000 0:400000000", 200, 50, 100}, // and multiplexed
        {"cpu/cache-misses/", " 10:412e 4:412e", 200, 100, 100},
        {"cpu_atom/cache-misses/", " 10:412e", 100, 40, 40},
        {"page-faults", " 1:2", 100, 100, 100},
    };
    put_pmu(P_CORES);
    put_pmu(E_CORES);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) events = event_name_encode(sysfs, cases[i].name, NULL);
        g_autoptr(GString) text = g_string_new(NULL);
        spell_events(text, events);
        g_assert_cmpstr(text->str, ==, cases[i].events);
        g_assert_cmpuint(pmu_enabled_ns(events, cases[i].enabled_ns, cases[i].running_ns), ==,
                         cases[i].scale_by_ns);
    }
}

// Documentation/filesystems/resctrl.rst.
static void test_resctrl(void)
{
    g_autoptr(GArray) unmounted = resctrl_groups(sysfs);
    g_assert_cmpuint(unmounted->len, ==, 0);
    static const char *const files[][2] = {
        {"mon_data/mon_L3_00/mbm_total_bytes", "1000"},
        {"mon_data/mon_L3_01/mbm_total_bytes", "200"},
        {"mon_data/mon_L3_01/mon_sub_L3_02/mbm_total_bytes", "200"}, // a part of the one above
        {"batch/mon_data/mon_L3_00/mbm_total_bytes", "30"},
        {"batch/mon_groups/job/mon_data/mon_L3_00/mbm_total_bytes", "4"},
        {"mon_groups/api/mon_data/mon_L3_00/mbm_total_bytes", "5"},
        {"mon_groups/api/mon_data/mon_L3_01/mbm_total_bytes", "Unavailable"},
        {"cache-only/mon_data/mon_L3_00/llc_occupancy", "6"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        put("fs/resctrl", files[i][0], files[i][1]);
    g_autoptr(GArray) groups = resctrl_groups(sysfs);
    g_autoptr(GString) got = g_string_new(NULL);
    for (guint i = 0; i < groups->len; i++) {
        const struct resctrl_group *group = &g_array_index(groups, struct resctrl_group, i);
        g_string_append_printf(got, "%s %d %.0f;", group->name, group->is_control,
                               resctrl_read_bytes(group));
    }
    g_assert_cmpstr(got->str, ==,
                    "/ 1 1200;/batch 1 30;/mon_groups/api 0 -1;/batch/mon_groups/job 0 4;");
}

static void test_stream_size(void)
{
    static const struct {
        const char *cache;
        uint64_t spare_mib, want_mib;
        double cached_share;
    } cases[] = {{"1024K", 9000, 512, 1.0 / 16},
                 {"65536K", 9000, 1024, 1.0 / 16},
                 {"524288K", 9000, 2048, 0.25},
                 {"65536K", 256, 128, 0.5},
                 {"65536K", 0, 1, 1}};
    put("devices/system/cpu/cpu0/cache", "index0/size", "48K");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        put("devices/system/cpu/cpu0/cache", "index3/size", cases[i].cache);
        struct memory_stream_size size = memory_stream_size_for(sysfs, cases[i].spare_mib << 20);
        g_assert_cmpuint(size.bytes >> 20, ==, cases[i].want_mib);
        g_assert_cmpfloat(size.cached_share, ==, cases[i].cached_share);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/models/families", test_families, in_empty_folder);
    g_test_add_data_func("/models/hybrid", test_hybrid, in_empty_folder);
    g_test_add_data_func("/models/resctrl", test_resctrl, in_empty_folder);
    g_test_add_data_func("/models/stream-size", test_stream_size, in_empty_folder);
    return g_test_run();
}
