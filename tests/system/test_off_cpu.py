"""Time off the CPU: sleeping stacks, waits for a CPU, and CPU quotas."""
import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
import noise
from harness import (AS_NOBODY, MS, ONE_CPU, ORDINARY_USER, OWN_PIDS, PARANOIA, S, US, analyze, build_c,
                     error_line, executable, json_lines, need, query, record, recorded_ns, start_recording,
                     wait_until)
from noted import notes, told
from results import kinds_found, mmu, warning_codes
from scenes import RUNNING

AS_BOTH = pytest.mark.parametrize("user", [pytest.param({}, id="root", marks=pytest.mark.root),
                                           pytest.param(ORDINARY_USER, id="ordinary")])
PERF = ["--engine", "perf"]
# Root has both engines.
ALL_WAYS = pytest.mark.parametrize("engine, user", [
    pytest.param([], {}, id="root", marks=pytest.mark.root),
    pytest.param(PERF, {}, id="root-perf", marks=[pytest.mark.root, pytest.mark.full]),
    pytest.param([], ORDINARY_USER, id="ordinary")])
# Tracepoints give the pids of the kernel's first namespace, whose inode is fixed.
SEES_WAKEUPS = os.geteuid() == 0 and os.readlink("/proc/self/ns/pid") == "pid:[4026531836]"
needs_wakeups = pytest.mark.skipif(not SEES_WAKEUPS, reason="needs root, in the host's pid namespace")

# Samples of one kind that have a function on their stack.
UNDER = """
WITH RECURSIVE under(id) AS (
    SELECT stack.id FROM stack JOIN frame_name USING (frame_id)
    JOIN symbol ON symbol.id = symbol_id WHERE symbol.name = ?
    UNION SELECT stack.id FROM stack JOIN under ON stack.parent_id = under.id)
SELECT time_ns, thread_id, weight FROM sample JOIN event ON event.id = event_id
WHERE stack_id IN under AND kind = ?"""


def workload(*arguments, flags=()):
    return [build_c("off_cpu.c", *flags), *map(str, arguments)]


def covered(source):
    return query("SELECT evidence, start_ns, end_ns FROM coverage WHERE source = ?", source)


def by_bpf():
    return query("SELECT engine FROM recording") == [("bpf",)]


def time_under(result, function):
    return sum(wait["ns"] for wait in result["waits"] if function in wait["stack"])


def slept_ns(naps):
    return sum(nap["end_ns"] - nap["start_ns"] - nap["runqueue_ns"] for nap in naps)


def polled(naps):
    """The naps in which the poll read the stack. It may never read that stack outside one."""
    times = [time_ns for time_ns, _, _ in query(UNDER, "ask_database", "asleep")]
    for time_ns in times:
        assert any(nap["start_ns"] <= time_ns <= nap["end_ns"] for nap in naps)
    return [nap for nap in naps if any(nap["start_ns"] <= t <= nap["end_ns"] for t in times)]


def descriptor_limit(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.timed
@ALL_WAYS
def test_a_sleeping_function_leads_waits(engine, user):
    naps = json_lines(record(*engine, "--", *workload("nap", 40_000, 50_000, 10), **user).stdout)
    result = analyze()
    assert "ask_database" in result["waits"][0]["stack"]
    assert "main" in result["waits"][0]["stack"]
    assert time_under(result, "ask_database") == pytest.approx(slept_ns(naps), rel=0.05)
    if user is ORDINARY_USER and (user or os.geteuid()):
        assert [evidence for evidence, _, _ in covered("switch-stacks")] == ["sampled"]
        assert "CAP_PERFMON" in told("sleeps.polled")
    else:
        assert len(query(UNDER, "ask_database", "switch")) >= len(naps)


@pytest.mark.full
def test_sleeps_shorter_than_the_poll_are_estimated():
    naps = json_lines(record("--", *workload("nap", 3000, 3500, 250), **ORDINARY_USER).stdout)
    result = analyze()
    assert polled(naps)
    assert "ask_database" in result["waits"][0]["stack"]
    assert time_under(result, "ask_database") == pytest.approx(slept_ns(naps), rel=0.25)


@pytest.mark.full
@ALL_WAYS
def test_threads_asleep_at_attach_have_stacks(spawn, engine, user):
    threads = 2000
    target = spawn(*workload("idle", threads), **user)
    assert target.stdout.readline() == "ready\n"
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 3 * (threads + 100) * os.cpu_count():
        pytest.skip("the hard limit on descriptors is too low for this many CPUs")
    record(*engine, "-p", target.pid, "--duration", "2s", **user,
           preexec_fn=descriptor_limit(1024, hard))
    seen = [thread for _, thread, _ in query(UNDER, "wait_for_orders", "switch" if by_bpf() else "asleep")]
    assert len(seen) == len(set(seen)) == threads
    (_, start_ns, end_ns), = covered("thread-times" if by_bpf() else "switches")
    want_ns = threads * (end_ns - start_ns)
    assert time_under(analyze(), "wait_for_orders") == pytest.approx(want_ns, rel=0.05)
    assert target.poll() is None  # pause() would have returned at any interruption


def test_sources_that_do_not_fit_the_descriptor_limit_are_left_out(spawn):
    target = spawn(*workload("idle", 600), **ORDINARY_USER)
    target.stdout.readline()
    limit = 200 + os.cpu_count() * (600 * 5 // 2)  # room for two events on each thread and CPU
    if limit > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("the hard limit on descriptors is too low for this many CPUs")
    record("-p", target.pid, "--duration", "200ms", **ORDINARY_USER, preexec_fn=descriptor_limit(limit, limit))
    assert covered("samples") and not covered("switches")
    assert "context switches" in told("source.left-out") and "ulimit" in told("source.left-out")
    assert analyze()["findings"] == []


def test_a_hard_descriptor_limit_is_explained(spawn):
    target = spawn(*workload("idle", 600), **ORDINARY_USER)
    target.stdout.readline()
    result = record("-p", target.pid, status=1, **ORDINARY_USER,
                    preexec_fn=descriptor_limit(512, 512))
    assert "ulimit" in error_line(result) and target.poll() is None


@pytest.mark.full
@ALL_WAYS
def test_a_sleep_keeps_its_stack_across_lost_switches(spawn, engine, user):
    recorder = start_recording(spawn, *engine, "--budget", "off", "--", *ONE_CPU,
                               *workload("flood", 80_000), stdin=subprocess.PIPE, **user)
    wait_until(lambda: recorded_ns() > 100 * MS, "the sleeper to be seen")
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    gap_end = "SELECT max(end_ns) FROM loss WHERE source IN ('switches', 'long-waits')"
    wait_until(lambda: query(f"SELECT end_ns > ({gap_end}) + {500 * MS} FROM recording")[0][0],
               "time after the loss")
    recorder.communicate()
    (after_ns, length_ns), = query(f"SELECT ({gap_end}) - start_ns, end_ns - start_ns FROM recording")
    result = analyze("--from", f"{after_ns // 1000 + 1}us", "--to", f"{after_ns // 1000 + 400_001}us")
    assert length_ns > after_ns + 400 * MS
    assert time_under(result, "wait_for_orders") == pytest.approx(400 * MS, rel=0.05)


@pytest.mark.full
@AS_BOTH
def test_sleeps_keep_their_stacks_across_expiry(spawn, user):
    recorder = start_recording(spawn, "--keep", "1s", "--", *workload("idle", 3), **user)
    wait_until(lambda: query(f"SELECT 1 FROM expiry WHERE end_ns - start_ns > {100 * MS}"), "expiry")
    recorder.terminate()
    recorder.wait()
    (kept_ns,), = query("SELECT recording.end_ns - expiry.end_ns FROM recording, expiry")
    result = analyze()
    assert time_under(result, "wait_for_orders") == pytest.approx(3 * kept_ns, rel=0.15)
    assert time_under(result, "[unknown]") < 10 * MS


def cpu_warnings(result):
    return [code for code in warning_codes(result) if code.startswith(("oversampled", "undersampled"))]


@pytest.mark.timed
@AS_BOTH
def test_sampled_cpu_time_agrees_with_the_kernels(user):
    command, steal = workload("count", 600), noise.Steal()
    thread, = json_lines(record("--", *command, **user).stdout)
    result = analyze()
    # Its own figure lacks its exit, which can take tens of milliseconds in a virtual machine.
    (exit_ns,), = query("SELECT max(end_ns) - ? FROM process", thread["now_ns"])
    assert 0.95 * thread["cpu_ns"] < result["recording"]["cpu_ns"] < 1.05 * thread["cpu_ns"] + exit_ns
    sampled_ns = sum(row["self_ns"] for row in result["hot"])
    assert sampled_ns > 0.9 * thread["cpu_ns"]
    steal.skip_if_over(0.04)
    assert sampled_ns < 1.1 * thread["cpu_ns"] + exit_ns and cpu_warnings(result) == []


@pytest.mark.skipif(PARANOIA < 2, reason="this machine lets an ordinary user sample the kernel")
def test_unsampled_kernel_time_is_warned_of():
    record("--", need("dd"), "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150", **ORDINARY_USER)
    assert cpu_warnings(analyze()) == ["undersampled.kernel"]


@pytest.mark.full
@pytest.mark.root
def test_children_too_short_to_sample_are_warned_of():
    record(*PERF, "-F", 99, "--", *workload("brood", 200, 1500))
    assert cpu_warnings(analyze()) == ["undersampled"]


def test_frame_pointer_code_is_unwound_without_its_frame_pointer():
    command = workload("nap", 40_000, 1000, 4, flags=["-fno-omit-frame-pointer"])
    record("--", *command, **ORDINARY_USER)
    assert {"ask_database", "main"} <= set(analyze()["waits"][0]["stack"])


@pytest.mark.full
@AS_BOTH
@pytest.mark.speed
def test_sleeps_are_polled_when_switches_are_shed(user):
    output = record(*PERF, "--budget", "0.2%", "--", *ONE_CPU, *workload("chatter", 60_000, 14), **user)
    shed_ns = min(end_ns for _, _, end_ns in covered("switches"))
    late = [nap for nap in json_lines(output.stdout) if nap["start_ns"] > shed_ns + 50 * MS]
    assert len(late) >= 3
    caught = polled(json_lines(output.stdout))
    assert sum(nap not in caught for nap in late) <= 1
    weight_ns = sum(weight for time_ns, _, weight in query(UNDER, "ask_database", "asleep")
                    if time_ns >= late[0]["start_ns"])
    assert weight_ns == pytest.approx(slept_ns(late), rel=0.35)


def switches_so_far(pid):
    return sum(int(path.read_text().split()[2]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


@pytest.mark.full
def test_an_attach_counts_the_cost_of_frequent_switches(spawn):
    target = spawn(*ONE_CPU, *workload("chatter", 10**6, 60))
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 3, "its threads")
    recorder = start_recording(spawn, *PERF, "-p", target.pid, "--budget", "0.2%")
    before = switches_so_far(target.pid)
    wait_until(lambda: switches_so_far(target.pid) > before + 100_000, "it to switch")
    wait_until(lambda: query("SELECT 1 FROM coverage WHERE source = 'samples' AND period_ns > ?",
                             2 * MS), "the rate to be lowered")
    switches = switches_so_far(target.pid) - before
    wait_until(lambda: query("SELECT 1 FROM note WHERE code = 'budget.overrun'"), "the warning")
    recorder.terminate()
    assert "more than the budget of 0.2%, whatever is shed" in recorder.communicate()[1]
    assert analyze()["recording"]["cost_ns"] > switches * 2 * US


@pytest.mark.full
@pytest.mark.root
def test_switches_and_their_stacks_come_back_after_shedding(spawn):
    recorder = start_recording(spawn, *PERF, "--", *ONE_CPU, *workload("flood", 80_000),
                               stdin=subprocess.PIPE)
    print(file=recorder.stdin, flush=True)
    wait_until(lambda: len(covered("switches")) == 2, "switch records to be restored")
    recorder.communicate()
    (_, _, shed_ns), (_, restored_ns, _) = covered("switches")
    assert query("SELECT count(*) FROM switch WHERE time_ns > ? AND time_ns < ?",
                 shed_ns, restored_ns) == [(0,)]
    assert query("SELECT 1 FROM switch WHERE time_ns > ? AND state = ?", restored_ns, RUNNING)
    assert covered("switch-stacks")[-1][0] == "exact"


def runqueue_is_reported(threads):
    (start_ns,), = query("SELECT start_ns FROM recording")
    result = analyze("--from", f"{(threads[-1]['main_ns'] - start_ns) // US}us",
                     "--to", f"{(threads[-1]['now_ns'] - start_ns) // US}us")
    want_ns = sum(thread["runqueue_ns"] for thread in threads)
    stalls = result["stalls"]
    got_ns = sum(stalls[kind]["total_ns"] for kind in ("runqueue", "throttle") if stalls.get(kind))
    assert got_ns == pytest.approx(want_ns, rel=0.2)
    assert not result["pauses"] or result["pauses"]["count"] == 0
    assert not {"pause", "straggler"} & set(kinds_found(result))
    return result


@pytest.mark.full
@AS_BOTH
def test_a_program_beside_a_hog_is_told_so(spawn, user):
    spawn(*ONE_CPU, *workload("burn", 60_000))
    output = record("--", *ONE_CPU, *workload("burn", 400), **user)
    result = runqueue_is_reported(json_lines(output.stdout))
    assert kinds_found(result)[0] == "runqueue" and "throttle" not in kinds_found(result)
    assert mmu(result, "effective", 100 * MS) < 0.65


def starved_server(spawn, engine, **options):
    """It sleeps 95% of the time if it may, so its delay follows wake-ups and not preemptions."""
    for _ in range(2):
        spawn(*ONE_CPU, *workload("burn", 60_000))
    command = [*ONE_CPU, "chrt", "--batch", "0", *workload("serve", 1, 80)]
    threads = json_lines(record(*engine, "--", *command, **options).stdout)
    result = runqueue_is_reported(threads)
    assert kinds_found(result)[0] == "runqueue"
    # The worst window is no better than the mean.
    queued = threads[0]["runqueue_ns"] / (threads[-1]["now_ns"] - threads[-1]["main_ns"])
    assert mmu(result, "effective", 100 * MS) < 1 - 0.7 * queued < 0.98


@pytest.mark.timed
@ALL_WAYS
def test_a_starved_server_is_told_so(spawn, engine, user):
    starved_server(spawn, engine, **user)
    is_exact = bool(covered("long-waits" if by_bpf() else "wakeups"))
    assert is_exact == (by_bpf() or SEES_WAKEUPS and not user)
    assert is_exact != bool(notes("runqueue.estimated"))


@pytest.mark.root
def test_a_pid_namespace_falls_back_on_schedstat():
    command = [*OWN_PIDS, executable(), "record", "-o", "out.db", *PERF, "--", *workload("nap", 5000, 1000, 20)]
    subprocess.run(command, check=True, capture_output=True)
    assert not covered("wakeups") and covered("thread-times")
    assert "--pid=host" in told("runqueue.estimated")


@pytest.mark.full
@pytest.mark.root
@needs_wakeups
def test_a_busy_neighbour_sheds_nothing(spawn):
    recorder = start_recording(spawn, *PERF, "--", *workload("nap", 10_000, 100, 120))
    spawn(*ONE_CPU, *workload("chatter", 10**6, 60))
    naps = json_lines(recorder.communicate()[0])
    assert covered("wakeups")
    assert all(end_ns is None or end_ns > naps[-1]["end_ns"] for _, _, end_ns in covered("wakeups"))
    after_sleep = [state for state, in query("""SELECT state FROM (
        SELECT state, lag(state) OVER (PARTITION BY thread_id ORDER BY time_ns, rowid) AS before
        FROM switch) WHERE before = 3""")]
    # Some kernels leave out the wake-ups that interrupt certain tasks.
    assert len(after_sleep) >= len(naps) and after_sleep.count(RUNNING) < 0.1 * len(after_sleep)


@contextlib.contextmanager
def quota_cgroup():
    """Makes a cgroup inside one with the given quota for each 50 ms, and gives a command prefix."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [Path(point) for _, point, kind, options, *_ in mounts
             if kind == "cgroup" and "cpu" in options.split(",")
             or kind == "cgroup2" and "cpu" in Path(point, "cgroup.subtree_control").read_text().split()]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no cgroup of the cpu controller can be made here")
    outer = roots[0] / f"stallscope-test-{os.getpid()}"
    (outer / "inner").mkdir(parents=True)

    def limit(quota_us):
        # The greatest weight keeps a busy machine from holding it back more than the quota does.
        if (outer / "cpu.max").exists():
            (outer / "cpu.weight").write_text("10000")
            (outer / "cpu.max").write_text(f"{quota_us} 50000")
        else:
            (outer / "cpu.shares").write_text("262144")
            (outer / "cpu.cfs_period_us").write_text("50000")
            (outer / "cpu.cfs_quota_us").write_text(str(quota_us))
        (outer / "inner" / "cgroup.procs").chmod(0o666)
        return ["sh", "-c", f'echo $$ > {outer}/inner/cgroup.procs && exec "$@"', "sh"]

    try:
        yield limit
    finally:
        wait_until(lambda: not (outer / "inner" / "cgroup.procs").read_text(), "the cgroup to empty")
        (outer / "inner").rmdir()
        outer.rmdir()


@pytest.fixture
def quota():
    with quota_cgroup() as limit:
        yield limit


@pytest.mark.timed
@pytest.mark.root
def test_a_program_under_a_quota_is_told_so(quota):
    output = record("--", *quota(10_000), *workload("burn", 200))
    result = runqueue_is_reported(json_lines(output.stdout))
    assert kinds_found(result)[0] == "throttle"
    assert result["stalls"]["throttle"]["total_ns"] > 0.5 * S
    assert mmu(result, "effective", 100 * MS) < 0.35
    assert query("SELECT DISTINCT quota_ns, period_ns FROM throttle") == [(10 * MS, 50 * MS)]


@pytest.mark.full
@pytest.mark.root
def test_an_ordinary_user_sees_the_quota_of_a_sleepy_server(quota, spawn):
    target = spawn(*quota(2000), *AS_NOBODY, *workload("serve", 2, 10**5))
    wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 3, "its threads")
    record("-p", target.pid, "--duration", "1s", **ORDINARY_USER)
    result = analyze()
    assert kinds_found(result)[0] == "throttle"
    assert mmu(result, "effective", 100 * MS) < 0.7


@pytest.mark.root
def test_a_quota_that_is_not_reached_is_not_blamed(quota):
    record("--", *quota(100_000), *workload("burn", 200))
    assert covered("throttle") and not query("SELECT * FROM throttle")
    assert "throttle" not in kinds_found(analyze())
