#include "profiler/events/memory_events.h"

#include "profiler/host/files.h"

enum vendor { INTEL = 0, AMD = 2 }; // as the kernel numbers them in a CPU's modalias
enum { ANY = -1, DATA_FABRIC_CHANNELS = 8 };

// An event is given by its code where libpfm4 4.13 has the wrong one for its name, or does not know
// the names on every processor of the model.

// Data, code and ownership reads that miss L3. libpfm4's L3_MISS leaves out other sockets' memory.
#define SKYLAKE_FILLS "cpu/event=0xb7,umask=0x01,offcore_rsp=0x3fbc0005b7/"
// OCR:READS_TO_CORE_DRAM.
#define ICE_LAKE_FILLS "cpu/event=0xb7,umask=0x01,offcore_rsp=0x73c000477/"
#define SAPPHIRE_RAPIDS_FILLS "cpu/event=0x2a,umask=0x01,offcore_rsp=0x73c004477/"
// OCR:HWPF_L3_L3_MISS: those leave out what is prefetched into L3 alone.
#define ICE_LAKE_PREFETCHES "cpu/event=0xb7,umask=0x01,offcore_rsp=0x94002380/"
#define SAPPHIRE_RAPIDS_PREFETCHES "cpu/event=0x2a,umask=0x01,offcore_rsp=0x94002380/"
// ANY_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR:DRAM_IO_FAR.
#define ZEN4_FILLS "r4844"
// Lines that Zen's L2 prefetchers bring in are not counted as fills from memory, so they are added.
#define ZEN_PREFETCHES "r1f72"

static const struct memory_model
    skylake = {"Skylake-SP", {SKYLAKE_FILLS}, "event=0x04,umask=0x03", "event=0x04,umask=0x0c"},
    ice_lake = {"Ice Lake",
                {ICE_LAKE_FILLS, ICE_LAKE_PREFETCHES},
                "event=0x04,umask=0x0f",
                "event=0x04,umask=0x30"},
    sapphire_rapids = {"Sapphire Rapids",
                       {SAPPHIRE_RAPIDS_FILLS, SAPPHIRE_RAPIDS_PREFETCHES},
                       "event=0x05,umask=0xcf",
                       "event=0x05,umask=0xf0"},
    granite_rapids = {"Granite Rapids",        {"cpu/cache-misses/"},   "event=0x05,umask=0xcf",
                      "event=0x05,umask=0xf0", "event=0x06,umask=0xcf", "event=0x06,umask=0xf0",
                      .lacks_prefetches = true},
    other_intel = {"Intel", {"cpu/cache-misses/"}, .lacks_prefetches = true},
    zen2 = {"Zen 2",
            {"DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_DRAM",
             ZEN_PREFETCHES},
            .has_data_fabric = true,
            .lacks_prefetches = true},
    zen3 = {"Zen 3",
            {"ANY_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_LCL:MEM_IO_RMT", ZEN_PREFETCHES},
            .has_data_fabric = true},
    zen4 = {"Zen 4", {ZEN4_FILLS, ZEN_PREFETCHES}}, zen5 = {"Zen 5", {ZEN4_FILLS, ZEN_PREFETCHES}},
    unknown = {"unknown"};

// The first row that fits holds.
static const struct {
    enum vendor vendor;
    int family, first_model, last_model;
    const struct memory_model *model;
} processors[] = {
    {INTEL, 6, 0x55, 0x55, &skylake},         {INTEL, 6, 0x6a, 0x6a, &ice_lake},
    {INTEL, 6, 0x6c, 0x6c, &ice_lake},        {INTEL, 6, 0x8f, 0x8f, &sapphire_rapids},
    {INTEL, 6, 0xad, 0xaf, &granite_rapids},  // and Sierra Forest
    {INTEL, 6, 0xb6, 0xb6, &granite_rapids},  // Grand Ridge
    {INTEL, 6, 0xcf, 0xcf, &sapphire_rapids}, // Emerald Rapids
    {INTEL, ANY, 0x00, 0xff, &other_intel},   {AMD, 0x17, 0x30, 0xff, &zen2},
    {AMD, 0x19, 0x00, 0x0f, &zen3},           {AMD, 0x19, 0x20, 0x5f, &zen3},
    {AMD, 0x19, 0x10, 0xaf, &zen4},           {AMD, 0x1a, 0x00, 0x2f, &zen5},
    {AMD, 0x1a, 0x40, 0x4f, &zen5},           {AMD, 0x1a, 0x60, 0x7f, &zen5},
};

// The four hexadecimal digits after `label`, or -1.
static int field(const char *modalias, const char *label)
{
    const char *at = strstr(modalias, label);
    g_autofree char *digits = at ? g_strndup(at + strlen(label), 4) : NULL;
    guint64 value;
    return digits && g_ascii_string_to_unsigned(digits, 16, 0, 0xffff, &value, NULL) ? (int)value
                                                                                     : -1;
}

const struct memory_model *memory_model_find(const char *sysfs)
{
    // "cpu:type:x86,ven0002fam0019mod0011:feature:..."
    g_autofree char *text = host_read(NULL, "%s/devices/system/cpu/modalias", sysfs);
    if (!text)
        return &unknown;
    int vendor = field(text, "x86,ven"), family = field(text, "fam"), model = field(text, "mod");
    for (size_t i = 0; i < G_N_ELEMENTS(processors); i++)
        if ((int)processors[i].vendor == vendor &&
            (processors[i].family == ANY || processors[i].family == family) &&
            processors[i].first_model <= model && model <= processors[i].last_model)
            return processors[i].model;
    return &unknown;
}

static bool encode_pair(const char *sysfs, const char *family, const char *read, const char *write,
                        struct controllers *controllers)
{
    if (read && pmu_encode(sysfs, family, read, controllers->reads, NULL) &&
        pmu_encode(sysfs, family, write, controllers->writes, NULL))
        return true;
    g_array_set_size(controllers->reads, 0);
    g_array_set_size(controllers->writes, 0);
    return false;
}

struct controllers controllers_find(const char *sysfs, const struct memory_model *model)
{
    struct controllers found = {g_array_new(false, false, sizeof(struct pmu_event)),
                                g_array_new(false, false, sizeof(struct pmu_event)),
                                g_array_new(false, false, sizeof(struct pmu_event))};
    if (model->second_read) {
        if (encode_pair(sysfs, "uncore_imc", model->imc_read, model->imc_write, &found))
            encode_pair(sysfs, "uncore_imc", model->second_read, model->second_write, &found);
        return found;
    }
    if (encode_pair(sysfs, "uncore_imc", "cas_count_read", "cas_count_write", &found) ||
        encode_pair(sysfs, "uncore_imc", model->imc_read, model->imc_write, &found) ||
        encode_pair(sysfs, "amd_umc", "event=0x0a,rdwrmask=1", "event=0x0a,rdwrmask=2", &found))
        return found;
    for (int channel = 0; model->has_data_fabric && channel < DATA_FABRIC_CHANNELS; channel++) {
        g_autofree char *terms = g_strdup_printf("event=%d,umask=0x38", 0x07 + 0x40 * channel);
        pmu_encode(sysfs, "amd_df", terms, found.sums, NULL);
    }
    return found;
}

void controllers_clear(struct controllers *controllers)
{
    g_array_unref(controllers->reads);
    g_array_unref(controllers->writes);
    g_array_unref(controllers->sums);
}
