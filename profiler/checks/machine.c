#include "profiler/checks/check_list.h"
#include "profiler/events/perf.h"
#include "profiler/events/ring.h"
#include "profiler/host/clock.h"
#include "profiler/host/files.h"
#include "profiler/sources/task_files.h"
#include "profiler/sources/wakeup_source.h"
#include "profiler/stacks/elf/binary.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define KIB ((size_t)1024)
// About what the recorder asks for on each CPU at the default rate, and the least that it can do
// with. On a large machine it asks for less, to keep within a total.
#define WANTED_RING_BYTES (8192 * KIB)
#define LEAST_RING_BYTES (128 * KIB)
#define ALL_RINGS_BYTES (512 * KIB * KIB)

// Opens an event on ourselves and counts during `action`, which may be NULL. Returns 0 or an errno.
static int try_event(struct perf_event_attr attr, void (*action)(void), uint64_t *count)
{
    int fd = perf_open(&attr, 0, -1);
    if (fd < 0)
        return errno;
    if (action)
        action();
    if (count && read(fd, count, sizeof *count) != sizeof *count)
        *count = 0;
    close(fd);
    return 0;
}

static int64_t read_sysctl(const char *name, int64_t otherwise)
{
    g_autofree char *text = host_read(NULL, "/proc/sys/kernel/%s", name);
    return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}

static const struct perf_event_attr user_clock = {.type = PERF_TYPE_SOFTWARE,
                                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                                  .sample_period = NS_PER_MS,
                                                  .context_switch = 1,
                                                  .exclude_kernel = 1};

static bool check_samples(GArray *checks)
{
    int cause = try_event(user_clock, NULL, NULL);
    int paranoia = perf_forbidding_paranoia();
    int64_t most_hz = read_sysctl("perf_event_max_sample_rate", INT64_MAX);
    g_autofree char *capability = REMEDY_FOR_CAPABILITY(PERFMON);
    g_autofree char *admin = REMEDY_FOR_CAPABILITY(SYS_ADMIN);
    g_autofree char *past_paranoia =
        g_strconcat(admin, " Or have the host run: sysctl kernel.perf_event_paranoid=2", NULL);
    // The kernel's own checks fail with EACCES, and a seccomp profile's with EPERM.
    if (paranoia)
        check_failed(checks, "samples", CHECK_BLOCKED, past_paranoia,
                     "perf_event_open is refused, as kernel.perf_event_paranoid is %d.", paranoia);
    else if (cause == EACCES)
        check_failed(checks, "samples", CHECK_BLOCKED, capability,
                     "perf_event_open is refused, as by a rule of SELinux or AppArmor.");
    else if (cause == EPERM)
        check_failed(
            checks, "samples", CHECK_BLOCKED, remedy_for_filter(),
            "perf_event_open is refused, as a container's seccomp profile does by default.");
    else if (cause)
        check_failed(checks, "samples", CHECK_BLOCKED,
                     "Record on the host, under a kernel built with CONFIG_PERF_EVENTS.",
                     "perf_event_open fails: %s.", g_strerror(cause));
    else if (most_hz < 1000)
        check_failed(checks, "samples", CHECK_LIMITED,
                     "Have the host run: sysctl kernel.perf_event_max_sample_rate=100000",
                     "The kernel allows only %d samples a second.", (int)most_hz);
    else
        check_passed(checks, "samples", "CPU samples and context switches can be recorded.");
    return cause == 0;
}

static void check_rings(GArray *checks)
{
    g_autoptr(GArray) cpus = perf_online_cpus();
    size_t wanted_bytes = WANTED_RING_BYTES;
    while (wanted_bytes > LEAST_RING_BYTES && wanted_bytes * cpus->len > ALL_RINGS_BYTES)
        wanted_bytes /= 2;
    size_t bytes = wanted_bytes;
    for (; bytes >= LEAST_RING_BYTES; bytes /= 2) {
        g_autoptr(GPtrArray) rings = g_ptr_array_new_with_free_func((GDestroyNotify)ring_free);
        struct ring *ring;
        while (rings->len < cpus->len &&
               (ring = ring_open(g_array_index(cpus, int, rings->len), bytes, bytes, NULL)))
            g_ptr_array_add(rings, ring);
        if (rings->len == cpus->len)
            break;
    }
    g_autofree char *remedy = g_strdup_printf(
        "Raise the limit on locked memory with 'ulimit -l %zu' (in systemd, LimitMEMLOCK=; in "
        "Docker, --ulimit memlock=-1), or run with CAP_IPC_LOCK.",
        cpus->len * (wanted_bytes / KIB));
    if (bytes == wanted_bytes)
        check_passed(checks, "rings", "The kernel's buffers can have their full size.");
    else if (bytes >= LEAST_RING_BYTES)
        check_failed(checks, "rings", CHECK_LIMITED, remedy,
                     "The kernel's buffers are held to %zu KiB for each CPU, so a burst may lose "
                     "samples.",
                     bytes / KIB);
    else
        check_failed(checks, "rings", CHECK_BLOCKED, remedy,
                     "There is no locked memory for the kernel's buffers; other recorders may be "
                     "using it.");
}

// On a slow machine, a short sleep may be over before the thread has left its CPU.
static void sleep_briefly(void)
{
    struct rusage before, now;
    getrusage(RUSAGE_THREAD, &before);
    now = before;
    for (int ms = 1; ms < 100 && now.ru_nvcsw == before.ru_nvcsw; ms *= 2) {
        clock_sleep(ms * NS_PER_MS);
        getrusage(RUSAGE_THREAD, &now);
    }
}

static void check_kernel_time(GArray *checks)
{
    g_autofree char *remedy = REMEDY_FOR_CAPABILITY(PERFMON);
    struct perf_event_attr clock = user_clock;
    clock.exclude_kernel = 0;
    if (try_event(clock, NULL, NULL) == 0)
        check_passed(checks, "kernel-time", "Time in the kernel can be sampled.");
    else
        check_failed(checks, "kernel-time", CHECK_LIMITED, remedy,
                     "Time in system calls and page faults cannot be sampled.");
}

static void check_switch_stacks(GArray *checks)
{
    g_autofree char *remedy = REMEDY_FOR_CAPABILITY(PERFMON);
    const struct perf_event_attr switches = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .sample_period = 1};
    uint64_t count = 0;
    if (try_event(switches, sleep_briefly, &count) == 0 && count > 0)
        check_passed(checks, "switch-stacks", "Every sleep can have its stack.");
    else
        check_failed(checks, "switch-stacks", CHECK_LIMITED, remedy,
                     "Sleeping stacks have to be polled, so short sleeps are only sampled.");
}

// Where addresses are hidden, /proc/kallsyms gives zeros.
static bool kernel_has_names(void)
{
    FILE *file = host_fopen("/proc/kallsyms");
    if (!file)
        return false;
    char line[512], *rest = "";
    uint64_t address = 0;
    while (!g_str_has_prefix(rest, " T ") && fgets(line, sizeof line, file))
        address = g_ascii_strtoull(line, &rest, 16);
    fclose(file);
    return address != 0;
}

static void check_kernel_names(GArray *checks)
{
    g_autofree char *remedy = read_sysctl("kptr_restrict", 0) > 1
                                  ? g_strdup("Have the host run: sysctl kernel.kptr_restrict=1")
                                  : REMEDY_FOR_CAPABILITY(SYSLOG);
    if (kernel_has_names())
        check_passed(checks, "kernel-names", "Kernel frames can be named, and page faults timed.");
    else
        check_failed(checks, "kernel-names", CHECK_LIMITED, remedy,
                     "/proc/kallsyms is hidden, so page faults cannot be told from other kernel "
                     "time.");
}

static void check_wakeups(GArray *checks)
{
    g_autoptr(GError) error = NULL;
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .disabled = 1};
    uint64_t id;
    struct tracefs_field pid;
    if (wakeup_tracepoint(&id, &pid, &error)) {
        attr.config = id;
        g_autoptr(GArray) cpus = perf_online_cpus();
        int fd = perf_open(&attr, -1, g_array_index(cpus, int, 0));
        if (fd >= 0) {
            close(fd);
            check_passed(checks, "wake-ups", "Each wait for a CPU can be timed.");
            return;
        }
        perf_fail(errno, &error);
    }
    struct schedstat own;
    const char *loss = task_schedstat(host_pid(), host_pid(), &own)
                           ? "Waits for a CPU are estimated from the scheduler's totals"
                           : "A woken thread's wait for a CPU cannot be seen";
    g_autofree char *remedy = remedy_for_tracefs();
    if (error->code == STALL_ERROR_PERMISSION && in_first_pid_namespace())
        check_failed(checks, "wake-ups", CHECK_LIMITED, remedy, "%s.", loss);
    else
        check_failed(checks, "wake-ups", CHECK_LIMITED,
                     in_first_pid_namespace()
                         ? "Use a kernel built with CONFIG_EVENT_TRACING."
                         : "Run as root in a container started with --pid=host and --cap-add "
                           "SYS_ADMIN (in Kubernetes, hostPID: true), or "
                           "record from the host.",
                     "%s: %s.", loss, error->message);
}

__attribute__((noinline)) static void probed_callee(void)
{
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void probed_caller(void)
{
    probed_callee();
    __asm__ volatile("nop");
}

static int note_load_bias(struct dl_phdr_info *first, G_GNUC_UNUSED size_t size, void *bias)
{
    *(uint64_t *)bias = first->dlpi_addr;
    return 1;
}

// As for pauses, one event has several probes, which a constant tells apart. Before Linux 5.4 the
// constant is refused, and a second probe would replace the first.
static bool try_probes(GError **error)
{
    g_autoptr(Tracefs) tracefs = tracefs_open(error);
    g_autoptr(Binary) self = tracefs ? binary_open("/proc/self/exe", error) : NULL;
    if (!self)
        return false;
    uint64_t bias = 0, id, hits = 0;
    dl_iterate_phdr(note_load_bias, &bias);
    struct tracefs_uprobe probes[] = {{.fields = "site=\\0:u64"}, {.fields = "site=\\1:u64"}};
    if (!binary_file_offset(self, (uint64_t)probed_caller - bias, &probes[0].offset) ||
        !binary_file_offset(self, (uint64_t)probed_callee - bias, &probes[1].offset))
        return stall_fail(error, STALL_ERROR_FAILED, "cannot find our own code in our binary");
    const char *event =
        tracefs_add_uprobes(tracefs, binary_fd(self), probes, G_N_ELEMENTS(probes), error);
    if (!event || !tracefs_event_id(tracefs, event, &id, error))
        return false;
    int cause = try_event((struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id},
                          probed_caller, &hits);
    if (cause)
        return perf_fail(cause, error);
    return hits == G_N_ELEMENTS(probes) ||
           stall_fail(error, STALL_ERROR_UNSUPPORTED, "a trial probe did not fire");
}

static void check_probes(GArray *checks)
{
    static const char loss[] = "Pauses cannot be probed, so they are sampled or unknown";
    g_autoptr(GError) error = NULL;
    g_autofree char *remedy = remedy_for_tracefs();
    if (try_probes(&error))
        check_passed(checks, "probes", "Pauses can be timed exactly.");
    else if (error->code == STALL_ERROR_PERMISSION)
        check_failed(checks, "probes", CHECK_LIMITED, remedy, "%s.", loss);
    else
        check_failed(checks, "probes", CHECK_LIMITED,
                     "Use Linux 5.4 or later, built with CONFIG_UPROBE_EVENTS, or import the "
                     "runtime's GC log.",
                     "%s: %s.", loss, error->message);
}

static void compute_briefly(void)
{
    for (int64_t end_ns = clock_now_ns() + NS_PER_MS; clock_now_ns() < end_ns;)
        continue;
}

static void check_counters(GArray *checks)
{
    // Some hypervisors let a counter open that never counts.
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .exclude_kernel = 1};
    uint64_t cycles = 0;
    if (try_event(attr, compute_briefly, &cycles) == 0 && cycles > 0)
        check_passed(checks, "counters", "The processor's counters count.");
    else
        check_failed(checks, "counters", CHECK_LIMITED,
                     "Use bare metal, or a virtual machine with its PMU switched on.",
                     "There are no hardware counters, so slow memory can be noticed but its "
                     "traffic not measured.");
}

GArray *checks_of_machine(void)
{
    GArray *checks = check_list_new();
    if (!check_samples(checks))
        return checks; // every other trial would fail for the same reason
    check_rings(checks);
    check_kernel_time(checks);
    check_kernel_names(checks);
    if (!check_bpf(checks)) {
        check_switch_stacks(checks);
        check_wakeups(checks);
    }
    check_probes(checks);
    check_quotas(checks, host_pid());
    check_counters(checks);
    return checks;
}
