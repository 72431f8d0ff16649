#include "profiler/events/processor.h"

#include "profiler/host/files.h"

enum vendor { INTEL = 0, AMD = 2 }; // as the kernel numbers them in a CPU's modalias
#define HYPERVISOR_FEATURE ",009F"  // X86_FEATURE_HYPERVISOR

// The four hexadecimal digits after `label`, or -1.
static int field(const char *modalias, const char *label)
{
    const char *at = strstr(modalias, label);
    g_autofree char *digits = at ? g_strndup(at + strlen(label), 4) : NULL;
    guint64 value;
    return digits && g_ascii_string_to_unsigned(digits, 16, 0, 0xffff, &value, NULL) ? (int)value
                                                                                     : -1;
}

struct processor processor_identify(const char *sysfs)
{
    struct processor processor = {"unknown"};
    // "cpu:type:x86,ven0002fam0019mod0011:feature:,0000,0001"
    g_autofree char *alias = host_read(NULL, "%s/devices/system/cpu/modalias", sysfs);
    int vendor = alias ? field(alias, "x86,ven") : -1;
    if (vendor >= 0) {
        if (vendor == INTEL || vendor == AMD)
            g_snprintf(processor.id, sizeof processor.id, "%s-%02x-%02x",
                       vendor == INTEL ? "intel" : "amd", field(alias, "fam"), field(alias, "mod"));
        processor.is_guest = strstr(alias, HYPERVISOR_FEATURE);
        return processor;
    }
    g_autofree char *text =
        host_read(NULL, "%s/devices/system/cpu/cpu0/regs/identification/midr_el1", sysfs);
    unsigned midr = text ? (unsigned)g_ascii_strtoull(text, NULL, 16) : 0;
    if (midr)
        g_snprintf(processor.id, sizeof processor.id, "arm-%02x-%03x", midr >> 24,
                   midr >> 4 & 0xfff);
    return processor;
}
