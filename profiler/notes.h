// The notes that the recorder writes. schema/note.h says how their words are made.
// A limit whose code begins with "pauses" says why a process's pauses are not known.
#pragma once

#include "schema/note.h"

static const struct note_type note_asked_dotnet_events = {
    "asked.dotnet-events", NOTE_REQUEST,
    "Asked .NET for its GC events, over its diagnostics socket."};
static const struct note_type note_asked_dotnet_map = {
    "asked.dotnet-map", NOTE_REQUEST,
    "Asked .NET to write its perf map, over its diagnostics socket."};

static const struct note_type note_budget_overrun = {
    "budget.overrun", NOTE_WARNING,
    "Threads switch, begin or wake so often that recording costs more than the budget of "
    "{budget_percent:g}%, whatever is shed. Keep such a recording short."};
static const struct note_type note_budget_shed = {
    "budget.shed", NOTE_WARNING,
    "To keep to the budget of {budget_percent:g}%, {consequence}; a larger --budget, or 'off', "
    "avoids that."};

static const struct note_type note_counter_silent = {
    "counter.silent", NOTE_LIMIT,
    "The event '{subject}' is unavailable: it opened but never counted, which a virtual machine "
    "may do even where the event happens."};

static const struct note_type note_cpu_came_online = {
    "cpu.came-online", NOTE_WARNING,
    "A CPU came online, and what runs on it cannot be seen, so the time from then on is unknown. "
    "Start a new recording."};

static const struct note_type note_dotnet_slow_answer = {
    "dotnet.slow-answer", NOTE_WARNING,
    ".NET was slow to answer, as it is during a pause. Any such is left out."};

static const struct note_type note_engine_fell_back = {
    "engine.fell-back", NOTE_LIMIT,
    "Recording with the perf engine, which costs a busy target more and does not see who woke a "
    "thread, since {reason}."};

static const struct note_type note_environment_added = {
    "environment.added", NOTE_INFO, "Added {value} to {subject} in the command's environment."};

static const struct note_type note_frozen = {"frozen", NOTE_INFO,
                                             "Threads were frozen by {cause}."};

static const struct note_type note_function_not_mapped = {
    "function.not-mapped", NOTE_WARNING,
    "{option}: the target never mapped a file with a function {subject}."};
static const struct note_type note_function_not_mapped_in_file = {
    "function.not-mapped.in-file", NOTE_WARNING,
    "{option}: the target never mapped a file {file} with a function {subject}."};
static const struct note_type note_function_refused = {"function.refused", NOTE_WARNING,
                                                       "{reason}."};

static const struct note_type note_holders_estimated = {
    "holders.estimated", NOTE_LIMIT,
    "The holders of a lock may be only estimated, since no breakpoint could be set on it: "
    "{reason}."};

static const struct note_type note_futex_callers_unknown = {
    "locks.callers-unknown", NOTE_LIMIT,
    "Some sleeps on a futex were not examined for convoys, since the kernel does not show a "
    "sleeping thread's link register. As root, each thread is seen as it falls asleep."};

static const struct note_type note_kernel_not_counted = {
    "kernel.not-counted", NOTE_LIMIT,
    "Events in the kernel are not counted; that needs root or CAP_PERFMON."};
static const struct note_type note_kernel_locks_unseen = {
    "kernel.locks-unseen", NOTE_INFO,
    "Waits for the kernel's locks are recorded only as sleeps: {reason}."};
static const struct note_type note_kernel_not_sampled = {
    "kernel.not-sampled", NOTE_LIMIT,
    "Time in the kernel is not sampled; that needs root or CAP_PERFMON."};

static const struct note_type note_locks_torn = {
    "locks.torn", NOTE_INFO,
    "Waiters that left a lock before they could be read are counted with the stack of another: "
    "{waiters}.",
    .is_event = true};
static const struct note_type note_locks_unknown_version = {
    "locks.unknown-version", NOTE_LIMIT,
    "Waits for the runtime's own locks are not recorded, since {subject} is not known."};

static const struct note_type note_memory_no_controllers = {
    "memory.no-controllers", NOTE_LIMIT,
    "The memory controllers' traffic is not counted: {reason}. {remedy}"};
static const struct note_type note_memory_no_own_traffic = {
    "memory.no-own-traffic", NOTE_LIMIT,
    "The program's memory traffic is not counted: {reason}. {remedy}"};
static const struct note_type note_memory_lesser_event = {
    "memory.lesser-event", NOTE_LIMIT,
    "The program's memory traffic is counted less well than this processor can: {reason}. "
    "{remedy}"};
static const struct note_type note_memory_unproven = {
    "memory.unproven", NOTE_LIMIT,
    "No verdict rests on the count of {subject} memory traffic: {reason}. {remedy}"};
static const struct note_type note_memory_no_prefetches = {
    "memory.no-prefetches", NOTE_LIMIT,
    "The program's memory traffic is counted without some prefetches, so it may be higher."};
static const struct note_type note_memory_no_functions = {
    "memory.no-functions", NOTE_LIMIT, "Memory traffic is not traced to functions: {reason}."};

static const struct note_type note_names_damaged_file = {
    "names.damaged-file", NOTE_WARNING, "Names from {subject} may be missing: {reason}."};
static const struct note_type note_names_debuginfod_late = {
    "names.debuginfod-late", NOTE_WARNING,
    "debuginfod had not answered when the recording ended, so names may be missing: record for "
    "longer, or fill its cache with debuginfod-find."};
static const struct note_type note_names_dotnet = {
    "names.dotnet", NOTE_LIMIT,
    "Managed methods have no names: before .NET 8, the process has to be started with "
    "DOTNET_PerfMapEnabled=1."};
static const struct note_type note_names_kernel = {"names.kernel", NOTE_WARNING,
                                                   "Kernel functions have no names: {reason}."};
static const struct note_type note_names_lines_too_slow = {
    "names.lines-too-slow", NOTE_WARNING,
    "Some lines and inlined calls are missing: they took too long to read."};
static const struct note_type note_names_map_corrupt = {
    "names.map-corrupt", NOTE_WARNING,
    "The perf map {subject} is partly corrupt: lines that are not START SIZE NAME were skipped."};
static const struct note_type note_names_map_refused = {
    "names.map-refused", NOTE_WARNING,
    "The perf map {subject} was not read, so JIT code has no names: {reason}."};
static const struct note_type note_names_map_too_large = {
    "names.map-too-large", NOTE_WARNING,
    "The perf map {subject} is too large: its older names were dropped."};
static const struct note_type note_names_more = {
    "names.more", NOTE_WARNING, "More files have lost names than are listed here."};
static const struct note_type note_names_no_lines = {
    "names.no-lines", NOTE_WARNING, "{subject} has no lines or inlined calls here: {reason}."};
static const struct note_type note_names_no_map = {
    "names.no-map", NOTE_WARNING,
    "JIT code has no names and is shown as [jit]: have the runtime write a perf map "
    "(/tmp/perf-PID.map)."};
static const struct note_type note_names_no_split_dwarf = {
    "names.no-split-dwarf", NOTE_WARNING,
    "{subject} lacks inlined calls here: its split DWARF, such as {reason}, is missing or of "
    "another build. Put its .dwo files or its .dwp beside it."};
static const struct note_type note_names_not_fetched = {"names.not-fetched", NOTE_WARNING,
                                                        "Debug files were not fetched: {reason}."};
static const struct note_type note_names_runtime = {
    "names.runtime", NOTE_LIMIT, "Stacks of {subject} have only its native frames: {reason}."};
static const struct note_type note_names_torn = {
    "names.torn", NOTE_INFO,
    "Frames that {subject} changed before they could be read have no names: {frames}.",
    .is_event = true};
static const struct note_type note_names_unreadable_file = {
    "names.unreadable-file", NOTE_WARNING,
    "Code from {subject} has no names: the file is corrupt, may not be read, or was deleted or "
    "replaced before it could be opened."};

static const struct note_type note_pauses_dotnet = {"pauses.dotnet", NOTE_LIMIT,
                                                    ".NET's pauses are unknown: {reason}."};
static const struct note_type note_pauses_dotnet_no_ask = {
    "pauses.dotnet.no-ask", NOTE_LIMIT,
    ".NET's pauses are unknown, since --no-ask forbids asking it for its GC events."};
static const struct note_type note_pauses_dotnet_partly = {
    "pauses.dotnet.partly", NOTE_LIMIT, ".NET's pauses are partly unknown: {reason}."};
static const struct note_type note_pauses_few_breakpoints = {
    "pauses.few-breakpoints", NOTE_LIMIT,
    "The pauses of {subject} may lack their causes and sync phases, since {reason}."};
static const struct note_type note_pauses_no_probes = {
    "pauses.no-probes", NOTE_LIMIT, "The pauses of {subject} are unknown, since {reason}."};
static const struct note_type note_pauses_no_probes_partly = {
    "pauses.no-probes.partly", NOTE_LIMIT,
    "The pauses of {subject} are unknown for all or part of the time, since {reason}."};
static const struct note_type note_pauses_no_probes_sampled = {
    "pauses.no-probes.sampled", NOTE_LIMIT,
    "The pauses of {subject} are only estimated from samples, since {reason}."};
static const struct note_type note_pauses_nothing_to_probe = {
    "pauses.nothing-to-probe", NOTE_LIMIT,
    "The pauses of {subject} ({runtime}) are unknown. {reason}"};

static const struct note_type note_probes_cut_off = {
    "probes.cut-off", NOTE_INFO,
    "Pauses that began before their probes came on, or had not ended at the end, are left out "
    "unless stacks show them: {pauses}."};
static const struct note_type note_probes_silent = {
    "probes.silent", NOTE_WARNING,
    "No pause began or ended, and the stacks cannot rule out one that lasted throughout."};
static const struct note_type note_probes_unended = {
    "probes.unended", NOTE_WARNING,
    "Probed calls whose end was not seen, as after an exception, are left out of the pauses and "
    "stalls: {calls}."};

static const struct note_type note_process_privileged = {
    "process.privileged", NOTE_WARNING,
    "{subject} and its children were not recorded: the kernel lets no recorder follow into a "
    "program that is setuid, has capabilities or is unreadable. Attach to it as root once it "
    "runs."};

static const struct note_type note_replay_differs = {
    "replay.differs", NOTE_WARNING,
    "The replay differs from the captured run, first at '{subject}': the recorder or a file that "
    "the target mapped has changed."};

static const struct note_type note_runqueue_estimated = {
    "runqueue.estimated", NOTE_LIMIT,
    "How long woken threads waited for a CPU is estimated from the scheduler's totals: {reason}."};
static const struct note_type note_runqueue_no_schedstat = {
    "runqueue.no-schedstat", NOTE_LIMIT,
    "This kernel has no /proc/PID/schedstat, so only wake-up events can show that a woken thread "
    "waited for a CPU. It needs CONFIG_SCHED_INFO."};
static const struct note_type note_runqueue_wakeups_ended = {
    "runqueue.wakeups-ended", NOTE_WARNING, "Wake-ups are no longer recorded: {reason}."};

static const struct note_type note_runtime_not_mapped = {
    "runtime.not-mapped", NOTE_WARNING,
    "--runtime: the target mapped no file of the runtime {subject}: none has its marks, or the "
    "functions that it names."};
static const struct note_type note_runtime_not_ported = {
    "runtime.not-ported", NOTE_LIMIT,
    "The reader of {subject} is not ported to {architecture}: {reason}."};
static const struct note_type note_runtime_not_used = {
    "runtime.not-used", NOTE_WARNING, "--runtime: [{subject}] is not used in {file}.{faults}"};
static const struct note_type note_runtime_note = {"runtime.note", NOTE_LIMIT, "{text}"};
static const struct note_type note_runtime_partly_used = {
    "runtime.partly-used", NOTE_WARNING,
    "--runtime: [{subject}] is only partly used in {file}.{faults}"};

static const struct note_type note_sleeps_polled = {
    "sleeps.polled", NOTE_LIMIT,
    "The stacks of sleeping threads are polled every {period_ms} ms, and shorter sleeps are only "
    "sampled: {reason}."};
static const struct note_type note_sleeps_unreadable = {
    "sleeps.unreadable", NOTE_LIMIT,
    "Sleeping threads could not be read from outside, so some sleeps have no stack. That needs "
    "permission to trace the process: run as root or with CAP_SYS_PTRACE, or launch the program "
    "with record."};

static const struct note_type note_source_left_out = {"source.left-out", NOTE_WARNING,
                                                      "A source is left out: {reason}."};
static const struct note_type note_source_not_resumed = {
    "source.not-resumed", NOTE_WARNING, "Cannot go back to recording {subject}: {reason}."};

static const struct note_type note_target_awaited = {
    "target.awaited", NOTE_INFO, "No process matches {subject} yet; waiting for one."};
static const struct note_type note_target_gone = {
    "target.gone", NOTE_INFO,
    "No process matches {subject} any more; the recording goes on, for those that will."};
static const struct note_type note_target_refused = {
    "target.refused", NOTE_WARNING, "A process named {subject} is not recorded: {reason}."};

static const struct note_type note_tasks_brief = {
    "tasks.brief", NOTE_INFO,
    "The target makes many threads or processes. Those that end within {brief_ms} ms are left out, "
    "unless they have a sample, a long wait or a pause."};

static const struct note_type note_throttle_no_cgroup = {
    "throttle.no-cgroup", NOTE_LIMIT,
    "The target's cgroup is not in view, so a wait for a CPU quota looks like any wait for a CPU. "
    "Mount /sys/fs/cgroup, or in a container use --cgroupns=host."};
