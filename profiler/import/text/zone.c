#include "profiler/import/text/zone.h"

#include "profiler/import/text/scan.h"

// clang-format off
static const struct zone zones[] = {
    {"UTC", 0}, {"GMT", 0}, {"WET", 0}, {"WEST", 60}, {"CET", 60}, {"CEST", 120}, {"MEZ", 60},
    {"MESZ", 120}, {"EET", 120}, {"EEST", 180}, {"MSK", 180}, {"TRT", 180}, {"IDT", 180},
    {"WAT", 60}, {"CAT", 120}, {"SAST", 120}, {"EAT", 180},
    {"PKT", 300}, {"NPT", 345}, {"ICT", 420}, {"WIB", 420}, {"WITA", 480}, {"WIT", 540},
    {"HKT", 480}, {"SGT", 480}, {"MYT", 480}, {"PHT", 480}, {"JST", 540}, {"KST", 540},
    {"AWST", 480}, {"ACST", 570}, {"ACDT", 630}, {"AEST", 600}, {"AEDT", 660}, {"NZST", 720},
    {"NZDT", 780},
    {"HST", -600}, {"HDT", -540}, {"AKST", -540}, {"AKDT", -480}, {"PST", -480}, {"PDT", -420},
    {"MST", -420}, {"MDT", -360}, {"CDT", -300}, {"EST", -300}, {"EDT", -240}, {"ADT", -180},
    {"NST", -210}, {"NDT", -150}, {"BRT", -180}, {"ART", -180}, {"COT", -300}, {"PET", -300},
    {"CLT", -240}, {"CLST", -180},
    {"AST", .meanings = "Atlantic or Arabian time"},
    {"BST", .meanings = "British or Bangladeshi time"},
    {"CST", .meanings = "US Central, Chinese or Cuban time"},
    {"GST", .meanings = "Gulf or South Georgian time"},
    {"IST", .meanings = "Indian, Irish or Israeli time"},
    {"SST", .meanings = "Samoan or Singaporean time"},
};
// clang-format on

const struct zone *zone_scan(const char **at)
{
    size_t length = strspn(*at, G_CSET_A_2_Z);
    // WEST-01 is a host in a syslog, and GMT-0800 a zone.
    bool takes_offset = g_str_has_prefix(*at, "UTC") || g_str_has_prefix(*at, "GMT");
    char next = (*at)[length];
    if (length == 0 || g_ascii_isalnum(next) || next == '_' || (next == '-' && !takes_offset))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(zones); i++)
        if (strlen(zones[i].name) == length && scan_text(at, zones[i].name))
            return &zones[i];
    return NULL;
}

int64_t zone_local_offset_ns(const struct zone *zone, int64_t wall_ns)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    for (int64_t days = -1; days <= 1; days++) {
        int interval = g_time_zone_find_interval(local, G_TIME_TYPE_UNIVERSAL,
                                                 wall_ns / NS_PER_S + days * 86400);
        if (g_str_equal(g_time_zone_get_abbreviation(local, interval), zone->name))
            return g_time_zone_get_offset(local, interval) * NS_PER_S;
    }
    return NONE;
}
