#include "profiler/checks/check_list.h"
#include "profiler/engine.h"
#include "profiler/sources/requests/hooks.h"
#include "profiler/sources/waits/hooks.h"

#include <sys/prctl.h>

// What the bpf engine can go without.
static const struct part {
    const char *check;
    struct hook hooks[2]; // it needs all that name an object
    const char *gain, *loss, *remedy;
} parts[] = {
    {"switch-stacks",
     {WAIT_PLACES_HOOK},
     "Each long sleep can have its stack.",
     "Sleeping stacks have to be polled",
     "Record with --engine perf, or use a newer kernel."},
    {"kernel-locks",
     {WAIT_LOCKS_HOOK},
     "Waits for the kernel's locks can be timed.",
     "Waits for the kernel's locks show only as sleeps",
     "Use Linux 5.19 or later."},
    {"requests",
     {REPLIES_HOOK, ARRIVALS_HOOK},
     "Requests on a server's sockets can be timed.",
     "Requests cannot be timed, so spikes are found from threads' turns alone",
     "Use a newer kernel."},
    {"unix-requests",
     {UNIX_REPLIES_HOOK},
     "Requests on Unix sockets can be timed too.",
     "Requests on Unix sockets are not seen",
     "Use Linux 6.3 or later, or have clients use TCP."},
    {"bpf-probes",
     {{HOOK_PROGRAM, .object = "uprobes"}},
     "The program for probes loads.",
     "Pauses cannot be probed",
     "Record with --engine perf."},
    {"bpf-counters",
     {{HOOK_PROGRAM, .object = "tallies"}},
     "The programs for counters load.",
     "The target's events cannot be counted in the kernel",
     "Record with --engine perf."},
};

static struct feed *open_feed(GError **error)
{
    return engine_open_bpf(&(struct profiler_options){.rate_hz = 1}, error);
}

bool bpf_loads(void)
{
    struct feed *feed = open_feed(NULL);
    if (feed)
        feed->class->free(feed);
    return feed != NULL;
}

static void tell_refusal(GArray *checks, const GError *error)
{
    static const char loss[] = "The perf engine has to stand in, which costs a busy program more "
                               "and does not see who woke a thread";
    g_autofree char *remedy = prctl(PR_CAPBSET_READ, CAP_PERFMON) == 1
                                  ? REMEDY_FOR_CAPABILITY(BPF)
                                  : REMEDY_FOR_CAPABILITY(PERFMON);
    if (error->code == STALL_ERROR_PERMISSION)
        check_failed(checks, "bpf", CHECK_LIMITED, remedy, "%s.", loss);
    else
        check_failed(checks, "bpf", CHECK_LIMITED,
                     "Use Linux 5.18 or later, built with CONFIG_DEBUG_INFO_BTF.", "%s: %s.", loss,
                     error->message);
}

static bool offers_part(struct feed *feed, const struct part *part, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(part->hooks) && part->hooks[i].object; i++)
        if (!feed_offers(feed, &part->hooks[i], error))
            return false;
    return true;
}

bool check_bpf(GArray *checks)
{
    g_autoptr(GError) refusal = NULL;
    struct feed *feed = open_feed(&refusal);
    if (!feed) {
        tell_refusal(checks, refusal);
        return false;
    }
    check_passed(checks, "bpf", "The bpf engine loads.");
    check_passed(checks, "wake-ups", "Each long wait for a CPU can be timed, and wakers named.");
    for (const struct part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
        g_autoptr(GError) error = NULL;
        if (offers_part(feed, part, &error))
            check_passed(checks, part->check, "%s", part->gain);
        else
            check_failed(checks, part->check, CHECK_LIMITED, part->remedy, "%s: %s.", part->loss,
                         error->message);
    }
    feed->class->free(feed);
    return true;
}
