#include "tools/render/captions.h"

#include <math.h>

const char *const caption_kinds[KIND_COUNT] = {
    [KIND_STW] = "stw (all stopped)",
    [KIND_FROZEN] = "frozen (stopped from outside)",
    [KIND_THROTTLE] = "throttle (over the CPU quota)",
    [KIND_RUNQUEUE] = "runqueue (waiting for a CPU)",
    [KIND_FAULT] = "fault (page faults)",
    [KIND_ASSIST] = "assist (helping the collector)",
    [KIND_SWEEP] = "sweep (seeking free memory)",
    [KIND_LOCAL_GC] = "local-gc (its own collection)",
    [KIND_BACKGROUND] = "background (the collector's workers)",
    [KIND_SPIN] = "spin (spinning for a lock)",
    [KIND_LOCK] = "lock (asleep on a lock)",
    [KIND_BLOCKED] = "blocked (asleep in the middle of work)",
    [KIND_WORKING] = "working",
    [KIND_IDLE] = "idle",
};

char *caption_pauses(const json_t *pauses)
{
    if (member_integer(pauses, "count") == 0)
        return g_strdup_printf("Pauses (%s): none", member_text(pauses, "evidence"));
    return g_strdup_printf("Pauses (%s): %" G_GINT64_FORMAT
                           ", for %s in all; median %s, p99 %s, longest %s",
                           member_text(pauses, "evidence"), member_integer(pauses, "count"),
                           words_duration(member_integer(pauses, "total_ns")).text,
                           words_duration(member_integer(pauses, "p50_ns")).text,
                           words_duration(member_integer(pauses, "p99_ns")).text,
                           words_duration(member_integer(pauses, "max_ns")).text);
}

G_GNUC_PRINTF(2, 3) static void add_clause(GString *text, const char *format, ...)
{
    g_string_append(text, text->len ? "; " : "");
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
}

char *caption_pause(const json_t *pause)
{
    const json_t *straggler = json_object_get(pause, "straggler");
    const char *state = member_text(straggler, "state");
    int64_t length_ns = member_integer(pause, "end_ns") - member_integer(pause, "start_ns");
    GString *text = g_string_new(member_text(pause, "cause"));
    if (g_str_equal(member_text(pause, "scope"), "thread") && member_integer(pause, "tid") != NONE)
        add_clause(text, "thread %" G_GINT64_FORMAT " only", member_integer(pause, "tid"));
    if (member_integer(straggler, "tid") != NONE)
        add_clause(text, "waited for thread %" G_GINT64_FORMAT "%s%s",
                   member_integer(straggler, "tid"), state ? ", " : "", state ? state : "");
    if (member_integer(pause, "starved_ns") > length_ns / 4)
        add_clause(text, "%s without a CPU",
                   words_duration(member_integer(pause, "starved_ns")).text);
    if (json_is_true(json_object_get(pause, "began_before")))
        add_clause(text, "began earlier");
    if (json_is_true(json_object_get(pause, "goes_on")))
        add_clause(text, "had not ended");
    return g_string_free(text, false);
}

char *caption_convoy(const json_t *convoy)
{
    const char *symbol = member_text(convoy, "symbol"), *address = member_text(convoy, "address");
    // The kind "futex" stands for any lock whose waiters sleep, such as a file's.
    const char *kind = member_text(convoy, "kind");
    int64_t episodes = member_integer(convoy, "episode_count");
    int64_t wasted_ns = member_integer(convoy, "wasted_ns");
    return g_strdup_printf("Convoy on %s%s%s (%s%s): %s%s wasted in %" G_GINT64_FORMAT " episode%s",
                           symbol ? symbol : "", symbol && address ? " at " : "",
                           address  ? address
                           : symbol ? ""
                                    : "a lock of unknown address",
                           g_str_equal(kind, "futex") ? "asleep" : kind,
                           g_str_equal(member_text(convoy, "found_by"), "name") ? ", found by name"
                                                                                : "",
                           member_integer(convoy, "least_wasted_ns") < wasted_ns ? "at most " : "",
                           words_duration(wasted_ns).text, episodes, words_plural(episodes));
}

const char *caption_holders(const json_t *convoy)
{
    return g_str_equal(member_text(convoy, "holder_evidence"), "likely") ? "likely held in"
                                                                         : "held in";
}

char *caption_memory(const json_t *memory)
{
    GString *line = g_string_new(member_text(memory, "why_unknown"));
    double calm_ns = member_real(memory, "calm_latency_ns"),
           own = member_real(memory, "own_bytes_per_s");
    double all = g_str_equal(member_text(memory, "source"), "uncore")
                     ? member_real(memory, "bytes_per_s")
                     : NAN;
    if (!isnan(calm_ns))
        g_string_append_printf(line, " A load takes %s in calm time.",
                               words_measure(UNIT_NS, calm_ns).text);
    else if (!isnan(member_real(memory, "latency_ns")))
        g_string_append_printf(line, " A load took %s.",
                               words_measure(UNIT_NS, member_real(memory, "latency_ns")).text);
    if (!isnan(all))
        g_string_append_printf(line, " The machine moved %s.",
                               words_measure(UNIT_BYTES_PER_S, all).text);
    if (!isnan(own))
        g_string_append_printf(line, " The program read an estimated %s.",
                               words_measure(UNIT_BYTES_PER_S, own).text);
    if (isnan(all) && isnan(own))
        g_string_append(line, " No counter of traffic is available.");
    return g_strchug(g_string_free(line, false));
}

char *caption_recording(const json_t *recording)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%" G_GINT64_FORMAT " samples", member_integer(recording, "samples"));
    if (member_integer(recording, "cpu_ns") != NONE)
        g_string_append_printf(line, " stand for %s of CPU time; the kernel counted %s",
                               words_duration(member_integer(recording, "sampled_ns")).text,
                               words_duration(member_integer(recording, "cpu_ns")).text);
    g_string_append_printf(line,
                           ". Stacks cut: %" G_GINT64_FORMAT ", guessed: %" G_GINT64_FORMAT
                           ". Records lost: %" G_GINT64_FORMAT ".",
                           member_integer(recording, "cut_stacks"),
                           member_integer(recording, "guessed_stacks"),
                           member_integer(recording, "lost"));
    if (member_real(recording, "cost_share") >= 0)
        g_string_append_printf(line, " Estimated cost to the program: %s of its processors.",
                               words_percent(member_real(recording, "cost_share")).text);
    return g_string_free(line, false);
}
