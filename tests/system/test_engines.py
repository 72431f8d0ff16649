"""Which engine records, whom the bpf engine sees, and what it leaves behind."""
import bisect
import contextlib
import ctypes
import errno
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (AS_NOBODY, ONE_CPU, ORDINARY_USER, OWN_PIDS, S, analyze, build_c, error_line, executable,
                     json_lines, need, need_bpf, preloading, query, record, start_recording, variants,
                     wait_until, watched_ms)
from noted import codes, told
from probing import defined_uprobes, read_until_ready, release, release_to_end, start_waiting

bpf = pytest.mark.usefixtures("bpf_loads")


@pytest.fixture
def bpf_loads():
    need_bpf()


def record_under(prefix, *arguments):
    command = [need(prefix[0]), *prefix[1:], executable(), "record", "-o", "out.db", *arguments]
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=60)


def without_bpf(cause):
    return [build_c("no_perf.c", "-DREFUSED=SYS_bpf"), cause]


def engine():
    return analyze()["recording"]["engine"]


def sampled(function):
    """The (pid, tid) of the threads that were sampled in it."""
    return set(query("SELECT pid, tid FROM samples WHERE event = 'cpu-clock' AND function = ?", function))


@bpf
@pytest.mark.parametrize("asked, used", [("auto", "bpf"), ("bpf", "bpf"), ("perf", "perf")])
def test_root_gets_what_it_asks_for(asked, used):
    record("--engine", asked, "--", "true")
    assert engine() == used and not codes("engine")


def test_an_ordinary_user_gets_perf():
    record("--engine", "auto", "--", "true", **ORDINARY_USER)
    assert engine() == "perf" and not codes("engine")
    line = error_line(record("--engine", "bpf", "--", "touch", "ran", status=125, **ORDINARY_USER))
    assert "sudo" in line and "--engine perf" in line and not os.path.exists("ran")


@pytest.mark.root
@pytest.mark.parametrize("cause, words", [(errno.EPERM, "CAP_BPF"), (errno.ENOSYS, "BTF")])
def test_a_refusing_kernel_gets_perf(cause, words):
    line = error_line(record_under(without_bpf(cause), "--engine", "bpf", "--", "true"))
    assert words in line and "--engine perf" in line and os.listdir() == []

    script = "ulimit -l; exec sleep 0.01"
    done = record_under(without_bpf(cause), "--capture", "run.capture", "--", "sh", "-c", script)
    assert done.returncode == 0 and done.stdout == subprocess.getoutput(script) + "\n"
    assert engine() == "perf" and words in told("engine.fell-back")
    record("--replay", "run.capture")
    assert words in told("engine.fell-back") and not codes("replay")


@bpf
@pytest.mark.root
@variants("program, used, code", [
    ("on_switch", "perf", "engine.fell-back"), ("on_return", "bpf", "sleeps.polled"),
    ("on_lock", "bpf", "kernel.locks-unseen"), ("uprobe", "bpf", "pauses.no-probes"), ("tally", "bpf", None)], quick=2)
def test_it_goes_on_without_a_refused_program(program, used, code):
    refusing = preloading("no_program.c", REFUSED=program)
    record("--engine", "auto", "--pause", "write_log", "-e", "page-faults", "--",
           build_c("off_cpu.c"), "nap", 100_000, 101_000, watched_ms(400) // 100, env=refusing)
    report = analyze()
    assert report["recording"]["engine"] == used
    assert ("refused the BPF program" in told(code or "")) == bool(code) and "sudo" not in told("")
    assert any("ask_database" in wait["stack"] for wait in report["waits"])
    assert bool(query("SELECT 1 FROM pause")) == (program != "uprobe")
    assert query("SELECT 1 FROM reading JOIN series ON id = series_id WHERE detail = 'page-faults' AND value")


@bpf
@pytest.mark.parametrize("prefix", [
    [*AS_NOBODY, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"], OWN_PIDS,
], ids=["capabilities", "pid-namespace"])
def test_bpf_needs_neither_root_nor_the_hosts_pids(prefix):
    done = record_under(prefix, "--", build_c("family.c"))
    assert done.returncode == 0 and engine() == "bpf", done.stderr
    workers = json_lines(done.stdout)
    assert len(workers) == 4 and query("SELECT count(*) FROM thread") == [(5,)]
    for worker in workers:
        assert sampled(worker["function"]) == {(worker["pid"], worker["tid"])}
    assert query("""SELECT 1 FROM long_wait JOIN thread ON thread.id = thread_id
                    WHERE tid = ? AND state = 'asleep'""", min(worker["pid"] for worker in workers))


@contextlib.contextmanager
def own_cgroup():
    """A command prefix."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [Path(point) for _, point, kind, *_ in mounts if kind == "cgroup2" and os.access(point, os.W_OK)]
    if not roots:
        pytest.skip("no cgroup can be made here")
    cgroup = roots[0] / f"stallscope-test-{os.getpid()}"
    cgroup.mkdir()
    try:
        yield ["sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', cgroup]
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "the cgroup to empty")
        cgroup.rmdir()


@bpf
def test_a_container_is_recorded_from_outside(spawn):
    with own_cgroup() as prefix:
        container = start_waiting(spawn, *prefix, *OWN_PIDS, "--cgroup", build_c("family.c"))
        pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        recorder = start_recording(spawn, "--engine", "bpf", "-p", pid)
        workers = json_lines(release_to_end(container))
        assert recorder.wait(30) == 0
    assert len(workers) == 4 and min(worker["pid"] for worker in workers) == 1
    threads = {worker["function"]: sampled(worker["function"]) for worker in workers}
    assert all(len(found) == 1 for found in threads.values()) and len(set.union(*threads.values())) == 4
    for function, ((found_pid, _),) in threads.items():
        assert (found_pid == pid) == function.endswith("thread")
    assert query("""SELECT 1 FROM long_wait JOIN thread ON thread.id = thread_id
                    WHERE tid = ? AND state = 'asleep'""", pid)


@bpf
def test_an_exec_that_gains_privileges_is_followed():
    program = shutil.copy(build_c("off_cpu.c"), "secretive")
    os.chmod(program, 0o111)
    record("--engine", "bpf", "--", *AS_NOBODY, "sh", "-c", "./secretive count 50; true")
    (pid, exec_number), = query("SELECT pid, exec_number FROM process WHERE name = 'secretive'")
    assert exec_number == 1 and not codes("process.privileged")
    assert query("SELECT 1 FROM samples WHERE pid = ? AND event = 'cpu-clock'", pid)


@bpf
@pytest.mark.parametrize("takes_a_pid", [False, True], ids=["beside-it", "under-its-childs-pid"])
def test_nothing_is_kept_of_an_outsider(spawn, takes_a_pid):
    """It shares the target's CPU, wakes it, forks and execs."""
    os.mkdir("private-folder")
    program = Path(shutil.copy(build_c("bystander.c"), "private-folder")).resolve()
    os.mkfifo("fifo")
    script = "read go; sleep 0.01 & wait; echo $!; head -n 15 fifo >/dev/null"
    target = spawn(*ONE_CPU, "sh", "-c", script, stdin=subprocess.PIPE)
    recorder = start_recording(spawn, "--engine", "bpf", "--budget", "off", "--capture", "run.capture",
                               "-p", target.pid)
    # It then reads the child's last records when the pid is someone else's.
    recorder.send_signal(signal.SIGSTOP)
    release(target)
    child = int(target.stdout.readline())
    bystander = spawn(*ONE_CPU, program, "fifo", *[child] * takes_a_pid, env={"SECRET": "private-variable"})
    pid = int(bystander.stdout.readline())
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(30) == 0 and (pid == child) == takes_a_pid

    assert {name for name, in query("SELECT name FROM process UNION SELECT name FROM thread")} <= {
        "taskset", "sh", "sleep", "head"}
    assert query("SELECT count(end_ns) FROM process WHERE pid = ?", child) == [(2,)]
    assert (pid, "bystander") in query("SELECT pid, name FROM outsider")
    assert query("SELECT count(*) FROM long_wait WHERE by_outsider_id AND by_stack_id") == [(0,)]
    for file in "out.db", "run.capture":
        assert re.findall(rb"private[-_](?:folder|business|stack|variable)", Path(file).read_bytes()) == []


@bpf
@pytest.mark.timed
def test_a_full_ring_invents_nothing(spawn):
    with open("naps", "w") as naps:
        target = spawn(*ONE_CPU, "sh", "-c", 'read go; exec "$0" nap 40 0 4000', build_c("off_cpu.c"),
                       stdin=subprocess.PIPE, stdout=naps)
    recorder = start_recording(spawn, "--engine", "bpf", "--budget", "off", "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    release(target)
    wait_until(lambda: os.path.getsize("naps") > 200_000, "most of the naps")
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(30) == 0
    _, _, usage = os.wait4(target.pid, 0)

    naps = [line for line in json_lines(Path("naps").read_text()) if "start_ns" in line]
    (lost, lost_until_ns), = query("SELECT sum(count), max(end_ns) FROM loss WHERE source = 'long-waits'")
    sleeps = query("""SELECT start_ns, end_ns FROM long_wait WHERE state = 'asleep' AND ended_by != 'nothing'
                      AND start_ns BETWEEN ? AND ? ORDER BY 1""", naps[0]["start_ns"], naps[-1]["end_ns"])
    assert 0 < len(sleeps) < 2 * len(naps) and analyze()["recording"]["lost"] >= lost > 0
    assert sleeps[-1][0] > lost_until_ns
    # It ran at each of these instants, and slept at most once between two.
    awake = sorted(nap[edge] for nap in naps for edge in ("start_ns", "end_ns"))
    slots = [(bisect.bisect(awake, start_ns), bisect.bisect(awake, end_ns)) for start_ns, end_ns in sleeps]
    assert all(first == last for first, last in slots) and len(set(slots)) == len(slots)
    assert query("SELECT sum(cpu_ns) FROM thread_time")[0][0] < 1.1 * (usage.ru_utime + usage.ru_stime) * S


FLOOD_OF_NAMES = """
import os
name = os.open("/proc/self/comm", os.O_WRONLY)
for _ in range(20_000):
    os.write(name, b"flood")
"""


@pytest.mark.full  # it would flood other recorders too
@bpf
def test_a_child_is_found_though_outsiders_filled_the_ring(spawn):
    target = spawn(*ONE_CPU, "sh", "-c", 'read go; "$0" wait; true', build_c("family.c"), stdin=subprocess.PIPE)
    recorder = start_recording(spawn, "--engine", "bpf", "-p", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    spawn(*ONE_CPU, sys.executable, "-c", FLOOD_OF_NAMES).wait()
    release(target)
    read_until_ready(target)
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: query("SELECT 1 FROM process WHERE name = 'family'"), "the child to be found")
    workers = json_lines(release_to_end(target))
    assert recorder.wait(30) == 0 and analyze()["recording"]["lost"] > 0 and len(workers) == 4
    for worker in workers:
        assert sampled(worker["function"]) == {(worker["pid"], worker["tid"])}
    assert query("SELECT count(*), count(end_ns) FROM process WHERE name = 'family'") == [(3, 3)]
    assert not query("SELECT 1 FROM thread WHERE name = 'flood'")


def bpf_ids(pid):
    """The programs, maps and links that a process has open."""
    text = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return {(kind, int(number)) for kind, number in re.findall(r"^(prog|map|link)_id:\s*(\d+)", text, re.M)}


def bpf_exists(kind, number):
    get_next_id = {"prog": 11, "map": 12, "link": 31}[kind]
    ids = (ctypes.c_uint32 * 2)(number - 1)
    sys_bpf = {"x86_64": 321, "aarch64": 280}[os.uname().machine]
    return ctypes.CDLL(None).syscall(sys_bpf, get_next_id, ids, ctypes.sizeof(ids)) == 0 and ids[1] == number


def is_stopped(pid):
    return all(re.search(r"\) [TZ] ", (task / "stat").read_text()) for task in Path(f"/proc/{pid}/task").iterdir())


@bpf
@variants("kills", [3, 100])
def test_kill_9_leaves_nothing_behind(spawn, kills):
    target = spawn(build_c("pause_shapes.c"), "plain", 10**6)
    chance, seen = random.Random(kills), set()
    for number in range(kills):
        file = Path(f"{number}.db")
        recorder = spawn(executable(), "record", "--engine", "bpf", "-o", file, "--pause", "pause_plain",
                         "-p", target.pid, stderr=subprocess.DEVNULL)
        if number % 2 == 0:  # the others are killed as they start
            wait_until(file.exists, "the recording")
        time.sleep(chance.uniform(0, 0.3))
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_stopped(recorder.pid), "the recorder to stop")
        ids = bpf_ids(recorder.pid)
        assert all(bpf_exists(*one) for one in ids)
        seen |= {kind for kind, _ in ids}
        recorder.kill()
        killed_ns = time.monotonic_ns()
        assert recorder.wait() == -signal.SIGKILL

        wait_until(lambda: not any(bpf_exists(*one) for one in ids), "its programs, maps and links to go")
        wait_until(lambda: not defined_uprobes(recorder.pid), "its probes to go")
        assert any(json_lines(line)[0]["start_ns"] > killed_ns for line in target.stdout)
        if file.exists():
            assert analyze(file=file)["recording"]["complete"] is False
            assert query("PRAGMA integrity_check", file=file) == [("ok",)]
    assert seen == {"prog", "map", "link"}


@bpf
def test_the_recorder_wakes_seldom_once_the_target_is_calm(spawn):
    target = spawn("sleep", 60)
    recorder = start_recording(spawn, "--engine", "bpf", "-p", target.pid)
    drain, = (task for task in Path(f"/proc/{recorder.pid}/task").iterdir()
              if (task / "comm").read_text() == "drain\n")

    def rounds_per_s():
        def sleeps():
            return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", (drain / "status").read_text())[1])
        start_s, before = time.monotonic(), sleeps()
        time.sleep(0.5)
        return (sleeps() - before) / (time.monotonic() - start_s)

    wait_until(lambda: rounds_per_s() < 30, "the rounds to slow down", timeout_s=10)
