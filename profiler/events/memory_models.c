// Events are given by their codes where those are known, since libpfm4's names depend on its age
// and the kernel's have been wrong. "perfmon" is github.com/intel/perfmon, and "pmu-events" is
// Linux's tools/perf/pmu-events/arch, whose mapfile.csv files have the processors' numbers.
#include "profiler/events/memory_models.h"

#include <fnmatch.h>
#include <glib.h>

#define OFFCORE(event, response) "cpu/event=" #event ",umask=0x01,offcore_rsp=" #response "/"
// Lines that Zen's L2 prefetchers bring in are not counted as fills from memory.
#define ZEN_PREFETCHES "cpu/event=0x72,umask=0x1f/"

// Data, code and ownership reads, and all their prefetches, from any socket's memory.
static const struct fill_events skylake_fills = {
    {OFFCORE(0xb7, 0x3fbc0005b7)},
    TRAFFIC_SOUND,
    "perfmon SKX: OFFCORE_RESPONSE.ALL_DATA_RD and ALL_RFO with L3_MISS.ANY_SNOOP, and code reads"};
static const struct fill_events ice_lake_fills = {
    {OFFCORE(0xb7, 0x73c000477), OFFCORE(0xb7, 0x94002380)},
    TRAFFIC_SOUND,
    "perfmon ICX: OCR.READS_TO_CORE.DRAM and OCR.HWPF_L3.L3_MISS"};
static const struct fill_events sapphire_rapids_fills = {
    {OFFCORE(0x2a, 0x73c004477), OFFCORE(0x2a, 0x94002380)},
    TRAFFIC_SOUND,
    "perfmon SPR and EMR: OCR.READS_TO_CORE.DRAM and OCR.HWPF_L3.L3_MISS"};
static const struct fill_events granite_rapids_fills = {
    {OFFCORE(0x2a, 0x73c004477)},
    TRAFFIC_PARTIAL,
    "perfmon GNR: OCR.READS_TO_CORE.DRAM; it lists no event for prefetches that miss L3"};
// It needs no offcore register, which KVM does not give to a guest.
static const struct fill_events intel_misses = {
    {"cpu/cache-misses/"}, TRAFFIC_PARTIAL, "perfmon: LONGEST_LAT_CACHE.MISS"};
// These are demand fills, without those of L1's prefetcher.
static const struct fill_events zen2_fills = {
    {"cpu/event=0x43,umask=0x48/", ZEN_PREFETCHES},
    TRAFFIC_PARTIAL,
    "pmu-events amdzen2: ls_refills_from_sys from local and remote DRAM, and l2_pf_miss_l2_l3"};
static const struct fill_events zen3_fills = {
    {"cpu/event=0x44,umask=0x48/", ZEN_PREFETCHES},
    TRAFFIC_SOUND,
    "pmu-events amdzen3 to 5: ls_any_fills_from_sys from near and far DRAM, and l2_pf_miss_l2_l3"};
// Firmware chooses which cache is the last (CPUECTLR.EXTLLC), and a line from another core counts
// too. The kernel shows the name only if the core has the event.
static const struct fill_events arm_misses = {
    {"cpu/ll_cache_miss_rd/"}, TRAFFIC_UNPROVEN, "pmu-events arm64: LL_CACHE_MISS_RD"};

static const struct controller_events skylake_imc = {
    "uncore_imc", .reads = {"event=0x04,umask=0x03"}, .writes = {"event=0x04,umask=0x0c"},
    .source = "perfmon SKX: UNC_M_CAS_COUNT.RD and .WR"};
static const struct controller_events ice_lake_imc = {
    "uncore_imc", .reads = {"event=0x04,umask=0x0f"}, .writes = {"event=0x04,umask=0x30"},
    .source = "perfmon ICX: UNC_M_CAS_COUNT.RD and .WR"};
static const struct controller_events sapphire_rapids_imc = {
    "uncore_imc", .reads = {"event=0x05,umask=0xcf"}, .writes = {"event=0x05,umask=0xf0"},
    .source = "perfmon SPR and EMR: UNC_M_CAS_COUNT.RD and .WR"};
static const struct controller_events granite_rapids_imc = {
    "uncore_imc", .reads = {"event=0x05,umask=0xcf", "event=0x06,umask=0xcf"},
    .writes = {"event=0x05,umask=0xf0", "event=0x06,umask=0xf0"},
    .source = "perfmon GNR, SRF, GRR and CWF: UNC_M_CAS_COUNT_SCH0 and _SCH1, .RD and .WR"};
static const struct controller_events named_imc = {
    "uncore_imc", .reads = {"cas_count_read"}, .writes = {"cas_count_write"},
    .source = "Linux arch/x86/events/intel/uncore_snbep.c"};
static const struct controller_events named_schedulers = {
    "uncore_imc", .reads = {"cas_count_read_sch0", "cas_count_read_sch1"},
    .writes = {"cas_count_write_sch0", "cas_count_write_sch1"},
    .source = "Linux arch/x86/events/intel/uncore_snbep.c"};
static const struct controller_events client_imc = {
    "uncore_imc", .reads = {"data_reads"}, .writes = {"data_writes"},
    .source = "Linux arch/x86/events/intel/uncore_snb.c"};
static const struct controller_events free_running_imc = {
    "uncore_imc_free_running", .reads = {"data_read"}, .writes = {"data_write"},
    .source = "Linux arch/x86/events/intel/uncore_snb.c"};
#define CHANNEL(event) "event=" #event ",umask=0x38"
static const struct controller_events data_fabric = {
    "amd_df",
    .sums = {CHANNEL(0x07), CHANNEL(0x47), CHANNEL(0x87), CHANNEL(0xc7), CHANNEL(0x107),
             CHANNEL(0x147), CHANNEL(0x187), CHANNEL(0x1c7)},
    .source = "pmu-events amdzen2 and 3: dram_channel_data_controller_0 to 7"};
static const struct controller_events umc = {
    "amd_umc", .reads = {"event=0x0a,rdwrmask=1"}, .writes = {"event=0x0a,rdwrmask=2"},
    .source = "pmu-events amdzen4 and 5: umc_cas_cmd.rd and .wr"};
static const struct controller_events yitian_driveway = {
    "ali_drw", .reads = {"hif_rd"}, .writes = {"hif_wr", "hif_rmw"},
    .source = "Linux Documentation/admin-guide/perf/alibaba_pmu.rst"};
// It does not see the traffic of a GPU, or most of PCIe's.
static const struct controller_events grace_fabric = {
    "nvidia_scf_pmu",
    .reads = {"cmem_rd_data"},
    .writes = {"cmem_wr_total_bytes"},
    .read_bytes = 32,
    .write_bytes = 1,
    .source = "Linux Documentation/admin-guide/perf/nvidia-pmu.rst"};
static const struct controller_events dmc620 = {"arm_dmc620", .sums = {"clkdiv2_rdwr"},
                                                .source = "Linux drivers/perf/arm_dmc620_pmu.c"};
// The mesh's requests to the controllers, which is as near as Graviton lets one see.
static const struct controller_events mesh = {"arm_cmn", .sums = {"hnf_mc_reqs"},
                                              .source = "pmu-events arm64/arm/cmn"};

const struct controller_events *const memory_named_controllers[] = {
    &named_schedulers, &named_imc,    &free_running_imc, &client_imc, &umc,
    &yitian_driveway,  &grace_fabric, &dmc620,           &mesh,       NULL};

#define LOAD_INTEL "Run 'modprobe intel_uncore', under a kernel that is newer than the processor."
// The module has no table of devices, so nothing loads it.
#define LOAD_AMD "Run 'modprobe amd_uncore'; Ubuntu has it in linux-modules-extra."
#define LOAD_AMD_UMC "Use Linux 6.7 or later. " LOAD_AMD
#define LOAD_ARM                                                                                   \
    "Use bare metal, and load the driver of its controllers, as with 'modprobe arm_cmn'."

// The first that fits holds.
static const struct memory_model models[] = {
    {"Skylake-SP", "intel-06-55", {&skylake_fills, &intel_misses}, &skylake_imc, LOAD_INTEL},
    {"Ice Lake", "intel-06-6[ac]", {&ice_lake_fills, &intel_misses}, &ice_lake_imc, LOAD_INTEL},
    {"Sapphire or Emerald Rapids",
     "intel-06-[8c]f",
     {&sapphire_rapids_fills, &intel_misses},
     &sapphire_rapids_imc,
     LOAD_INTEL},
    {"Granite Rapids",
     "intel-06-a[de]",
     {&granite_rapids_fills, &intel_misses},
     &granite_rapids_imc,
     LOAD_INTEL},
    {"Sierra Forest, Grand Ridge or Clearwater Forest",
     "intel-06-af intel-06-b6 intel-06-dd",
     {&intel_misses},
     &granite_rapids_imc,
     LOAD_INTEL},
    {"Xeon, Sandy Bridge to Broadwell",
     "intel-06-2d intel-06-3[ef] intel-06-4f intel-06-56",
     {&intel_misses},
     &named_imc,
     LOAD_INTEL},
    {"Core, Skylake to Rocket Lake",
     "intel-06-[45789]e intel-06-7d intel-06-a[567]",
     {&intel_misses},
     &client_imc,
     LOAD_INTEL},
    {"Core, Tiger Lake to Raptor Lake",
     "intel-06-8[cd] intel-06-9[7a] intel-06-b[7aef]",
     {&intel_misses},
     &free_running_imc,
     LOAD_INTEL},
    {"Intel", "intel-*", {&intel_misses}, NULL, LOAD_INTEL},
    {"Zen 2", "amd-17-[3-9a-f]?", {&zen2_fills}, &data_fabric, LOAD_AMD},
    {"Zen 3", "amd-19-[02345]?", {&zen3_fills}, &data_fabric, LOAD_AMD},
    {"Zen 4", "amd-19-[167a]?", {&zen3_fills}, &umc, LOAD_AMD_UMC},
    {"Zen 5", "amd-1a-[012467]?", {&zen3_fills}, &umc, LOAD_AMD_UMC},
    {"AMD", "amd-*", {NULL}, NULL, LOAD_AMD},
    {"Neoverse N1", "arm-41-d0c", {&arm_misses}, NULL, LOAD_ARM}, // Graviton 2, Altra
    {"Neoverse V1", "arm-41-d40", {&arm_misses}, NULL, LOAD_ARM}, // Graviton 3
    {"Neoverse N2", "arm-41-d49", {&arm_misses}, &yitian_driveway, LOAD_ARM},
    {"Neoverse V2", "arm-41-d4f", {&arm_misses}, NULL, LOAD_ARM}, // Graviton 4, Grace
    {"Arm", "arm-*", {&arm_misses}, NULL, LOAD_ARM},
};

const struct memory_model *memory_model_find(const struct processor *processor)
{
    static const struct memory_model unknown = {
        "unknown", .driver_remedy = "Load the kernel's driver for them, if it has one."};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
        g_auto(GStrv) patterns = g_strsplit(models[i].ids, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (fnmatch(*pattern, processor->id, 0) == 0)
                return &models[i];
    }
    return &unknown;
}
