"""doctor says what record then finds, and gives a remedy for each gap."""
import errno
import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (AS_NOBODY, ORDINARY_USER, OWN_PIDS, PARANOIA, build_c, error_line, executable, need, query,
                     stallscope, wait_until)

ROOT = pytest.mark.root
NOBODY = AS_NOBODY if ORDINARY_USER else []


def run(prefix, *arguments, **options):
    if prefix:
        need(prefix[0])
    return subprocess.run([*map(str, [*prefix, executable(), *arguments])], capture_output=True,
                          text=True, timeout=60, **options)


def doctor(*arguments, prefix=(), **options):
    """The checks by name; a process's take the place of the machine's."""
    done = run(prefix, "doctor", "--format", "json", *arguments, **options)
    assert done.returncode == 0 and not done.stderr, done.stderr
    result = json.loads(done.stdout)
    checks = result["machine"] + (result["process"] or [])
    for check in checks:
        assert (check["outcome"] == "works") == (check["remedy"] is None)
    order = ["works", "limited", "blocked"]
    assert result["outcome"] == max((check["outcome"] for check in checks), key=order.index)
    return {check["name"]: check for check in checks}


def assert_gap(check, outcome, remedy):
    assert check["outcome"] == outcome and remedy in check["remedy"], check


def limit(which, value):
    return {"preexec_fn": lambda: resource.setrlimit(which, (value, value))}


@pytest.fixture
def idler(spawn):
    def start(threads=1, program=None, **options):
        target = spawn(program or build_c("off_cpu.c"), "idle", threads, **options)
        assert target.stdout.readline() == "ready\n"
        return target
    return start


def assert_foretold(checks, file):
    sources = query("SELECT source, evidence FROM coverage", file=file)
    has_bpf = checks["bpf"]["outcome"] == "works"
    assert query("SELECT engine FROM recording", file=file) == [("bpf" if has_bpf else "perf",)]
    of_waits = ([("wake-ups", "long-waits"), ("switch-stacks", "wakers"), ("kernel-locks", "kernel-locks"),
                 ("requests", "requests")]
                if has_bpf else [("wake-ups", "wakeups"), ("switch-stacks", "switch-stacks")])
    for name, source in [("kernel-time", ("kernel-samples", "sampled")), ("probes", ("pauses", "exact")),
                         *((name, (source, "exact")) for name, source in of_waits)]:
        assert (checks[name]["outcome"] == "works") == (source in sources), checks[name]
    if checks["switch-stacks"]["outcome"] == "works":
        named = query("SELECT 1 FROM symbol WHERE name LIKE '%schedule'", file=file)
        assert (checks["kernel-names"]["outcome"] == "works") == bool(named)


@pytest.mark.parametrize("prefix", [
    pytest.param([], id="root", marks=ROOT),
    pytest.param(NOBODY, id="ordinary"),
    pytest.param([*NOBODY, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"], id="perfmon", marks=ROOT),
    pytest.param([*NOBODY, "--inh-caps=+perfmon,+bpf", "--ambient-caps=+perfmon,+bpf"], id="bpf", marks=ROOT),
    pytest.param(["setpriv", "--bounding-set=-bpf,-sys_admin"], id="root-without-bpf", marks=ROOT),
    pytest.param(["setpriv", "--bounding-set=-all"], id="root-without-capabilities", marks=ROOT),
    pytest.param(OWN_PIDS, id="pid-namespace", marks=ROOT),
])
def test_it_foretells_the_recording(prefix):
    checks = doctor(prefix=prefix)
    done = run(prefix, "record", "-o", "out.db", "--pause", "ask_database", "--",
               build_c("off_cpu.c"), "nap", 15_000, 5000, 5)
    assert (done.returncode == 0) == (checks["samples"]["outcome"] != "blocked"), done.stderr
    if done.returncode != 0:
        assert prefix and PARANOIA > 2, done.stderr
        return
    assert_foretold(checks, "out.db")


def test_text_gives_the_verdict_and_each_remedy():
    checks = doctor(**ORDINARY_USER)
    text = stallscope("doctor", **ORDINARY_USER).stdout
    assert text.startswith("stallscope can") and "\x1b" not in text
    words = " ".join(text.split())
    for name, check in checks.items():
        assert f"{check['outcome']} {name} {check['summary']}" in words
        assert not check["remedy"] or f"remedy: {check['remedy']}" in words


@ROOT
def test_remedies_in_a_container_name_its_options():
    checks = doctor(prefix=[*OWN_PIDS, build_c("no_perf.c", "-DREFUSED=SYS_bpf"), errno.EPERM])
    assert_gap(checks["wake-ups"], "limited", "--pid=host")
    checks = doctor(prefix=[*OWN_PIDS, "setpriv", "--bounding-set=-bpf,-sys_admin"])
    assert_gap(checks["bpf"], "limited", "--cap-add BPF")
    refused = doctor(prefix=[*OWN_PIDS, build_c("no_perf.c"), errno.EPERM])
    assert_gap(refused["samples"], "blocked", "--cap-add PERFMON")


@ROOT
def test_sudo_is_advised_wherever_it_would_do():
    in_container = {"env": {**os.environ, "KUBERNETES_SERVICE_HOST": "localhost"}}
    as_root = doctor(**in_container)
    checks = doctor(prefix=NOBODY, **in_container)
    gained = [name for name in checks.keys() - {"rings"}
              if checks[name]["remedy"] and not as_root[name]["remedy"]]
    assert "probes" in gained
    for name in gained:
        assert "sudo" in checks[name]["remedy"] and "--cap-add" not in checks[name]["remedy"]

    checks = doctor(prefix=[*NOBODY, "--bounding-set=-all"], **in_container)
    for name in set(gained) - {"samples"}:
        assert "sudo" not in checks[name]["remedy"] and "--cap-add" in checks[name]["remedy"]


@pytest.mark.parametrize("cause, remedy", [(errno.EPERM, "PERFMON"),
                                           (errno.ENOSYS, "CONFIG_PERF_EVENTS")])
def test_no_perf_events(cause, remedy):
    prefix = [build_c("no_perf.c"), cause]
    checks = doctor(prefix=prefix)
    assert list(checks) == ["samples"]
    assert_gap(checks["samples"], "blocked", remedy)
    assert run(prefix, "doctor").stdout.startswith("stallscope cannot record")


@ROOT
@pytest.mark.parametrize("user", [[], NOBODY], ids=["root", "ordinary"])
@pytest.mark.parametrize("cause, blamed", [(errno.EACCES, "perf_event_paranoid is 3"),
                                           (errno.EPERM, "seccomp")])
def test_a_refusal_is_blamed_on_what_made_it(user, cause, blamed):
    Path("level").write_text("3\n")
    pretend = 'mount --bind level /proc/sys/kernel/perf_event_paranoid && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", pretend, "sh", *user, build_c("no_perf.c"), cause]
    check = doctor(prefix=prefix)["samples"]
    line = error_line(run(prefix, "record", "--", "true"))
    assert blamed in line and ("CAP_SYS_ADMIN" in line) == (cause == errno.EACCES)
    assert blamed in check["summary"]
    assert ("sudo" in check["remedy"]) <= (bool(user) and cause == errno.EACCES)


def test_record_does_not_advise_sudo_against_a_seccomp_filter():
    line = error_line(run([*NOBODY, build_c("no_perf.c"), errno.EPERM], "record", "--", "true"))
    assert "seccomp" in line and "use sudo" not in line


@ROOT
def test_a_cgroup_out_of_view():
    if not os.path.ismount("/sys/fs/cgroup"):
        pytest.skip("no cgroups are mounted in the usual place")
    hide = 'umount -l /sys/fs/cgroup && exec "$@"'
    checks = doctor(prefix=["unshare", "--mount", "sh", "-c", hide, "sh"])
    assert_gap(checks["quotas"], "limited", "/sys/fs/cgroup")


@pytest.mark.timed
def test_little_locked_memory():
    checks = doctor(**ORDINARY_USER, **limit(resource.RLIMIT_MEMLOCK, 0))
    assert checks["rings"]["outcome"] != "works" and "ulimit -l" in checks["rings"]["remedy"]


def test_a_process_of_ones_own(idler):
    target = idler(**ORDINARY_USER)
    checks = doctor("-p", target.pid, **ORDINARY_USER)
    assert [checks[name]["outcome"] for name in ("attach", "descriptors", "names", "runtime")] == [
        "works"] * 4
    assert "2 threads" in checks["descriptors"]["summary"] and "native" in checks["runtime"]["summary"]
    assert target.poll() is None  # pause() would have returned at any interruption


@ROOT
def test_another_users_process(idler):
    assert_gap(doctor("-p", idler().pid, **ORDINARY_USER)["attach"], "blocked", "sudo")


def test_too_many_threads_for_the_hard_limit(idler):
    target = idler(600, **ORDINARY_USER)
    checks = doctor("-p", target.pid, **ORDINARY_USER, **limit(resource.RLIMIT_NOFILE, 512))
    assert_gap(checks["descriptors"], "blocked", "ulimit -Hn")


def test_a_stripped_program(idler):
    checks = doctor("-p", idler(program=build_c("off_cpu.c", "-s")).pid)
    assert_gap(checks["names"], "limited", "DEBUGINFOD_URLS")


def test_a_deleted_program(idler):
    program = Path(shutil.copy(build_c("off_cpu.c"), "doomed")).resolve()
    target = idler(program=program)
    program.unlink()
    assert doctor("-p", target.pid)["names"]["outcome"] == "works"


@ROOT
def test_an_unreadable_program_is_not_called_native(idler):
    program = Path(shutil.copy(build_c("off_cpu.c"), "secret")).resolve()
    target = idler(program=program, **ORDINARY_USER)
    program.chmod(0)
    checks = doctor("-p", target.pid, **ORDINARY_USER)
    assert_gap(checks["names"], "limited", "sudo")
    assert "runtime" not in checks


def test_a_runtime_is_recognised(spawn):
    target = spawn(need("/usr/bin/python3"), "-c", "print(flush=True); input()", stdin=subprocess.PIPE)
    target.stdout.readline()
    assert "cpython" in doctor("-p", target.pid)["runtime"]["summary"]


@pytest.mark.full
def test_a_runtime_s_launcher_needs_no_symbols(spawn):
    Path("Idle.java").write_text("""class Idle { public static void main(String[] arguments)
        throws Exception { System.out.println(); System.in.read(); } }""")
    target = spawn(need("java"), "Idle.java", stdin=subprocess.PIPE)
    target.stdout.readline()
    checks = doctor("-p", target.pid)
    assert "jvm" in checks["runtime"]["summary"] and checks["names"]["outcome"] == "works"


def test_bad_pids(idler, spawn):
    def complaint(pid, status=1):
        return error_line(stallscope("doctor", "-p", pid, status=status))

    target, zombie = idler(), spawn("true")
    tid = max(set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid})
    wait_until(lambda: ") Z" in Path(f"/proc/{zombie.pid}/stat").read_text(), "a zombie")
    assert f"use -p {target.pid}" in complaint(tid)
    assert "has exited" in complaint(zombie.pid)
    assert "no process" in complaint(2**22 + 1)
    assert "-p" in complaint("nginx", status=2)
