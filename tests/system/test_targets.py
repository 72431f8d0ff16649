"""Naming a service by pids, name, cgroup or unit; and targets that are large or restless."""
import contextlib
import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from harness import (MS, ORDINARY_USER, PARANOIA, SOURCE, analyze, build_c, error_line, executable, need,
                     need_bpf, query, record, stallscope, start_recording, variants, wait_until)

WAYS = ["default", "ordinary", "perf"]


def way_of(way):
    """The recorder's arguments, and Popen's options for it and its targets."""
    if way == "ordinary" and PARANOIA > 2:
        pytest.skip("kernel.perf_event_paranoid lets no ordinary user record")
    return ["--engine", "perf"] if way == "perf" else [], ORDINARY_USER if way == "ordinary" else {}


def program(name=None):
    """The workload, under a name that nothing else on the machine has."""
    return Path(shutil.copy(build_c("restless.c"), name or f"t{uuid.uuid4().hex[:10]}")).resolve()


def start_worker(spawn, path, *arguments, **options):
    """Returns once it works."""
    worker = spawn(path, *(arguments or ["work"]), stdin=subprocess.DEVNULL, **options)
    worker.working_pid = int(worker.stdout.readline())
    return worker


def await_samples(pid):
    def has_some():
        with contextlib.suppress(sqlite3.OperationalError):  # a commit holds the file
            return query("SELECT count(*) FROM samples WHERE pid = ? AND event = 'cpu-clock' "
                         "AND function = 'work'", pid)[0][0]
    wait_until(has_some, f"samples of {pid}")


def end(process):
    process.kill()
    process.wait()


def finish(recorder, status=0):
    recorder.send_signal(signal.SIGINT)
    said = recorder.communicate()[1]
    assert recorder.returncode == status, said
    return said


def recorded_pids():
    return {pid for pid, in query("SELECT pid FROM process")}


def hierarchy(kind):
    """Where v2, or the v1 hierarchy with that option, is mounted."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, point, its_kind, options, *_ = line.split()
        if (its_kind == "cgroup2" if kind == "v2" else its_kind == "cgroup" and kind in options.split(",")):
            if os.access(point, os.W_OK):
                return Path(point)
    return pytest.skip(f"no {kind} cgroup can be made here")


def remove_cgroup(top):
    def is_gone():
        with contextlib.suppress(OSError):  # it is busy until its processes are quite gone
            for folder, _, _ in os.walk(top, topdown=False):
                os.rmdir(folder)
        return not top.exists()
    wait_until(is_gone, "the cgroup's removal")


@pytest.fixture
def make_slice():
    """Makes cgroups at the top of hierarchies. Name it before `spawn`, so that it outlasts that."""
    made = []

    def make(kind):
        made.append(hierarchy(kind) / f"stallscope_test_{uuid.uuid4().hex[:10]}.slice")
        made[-1].mkdir()
        return made[-1]

    yield make
    for top in made:
        remove_cgroup(top)


def move(pid, cgroup):
    cgroup.mkdir(parents=True, exist_ok=True)
    (cgroup / "cgroup.procs").write_text(str(pid))


@variants("way", WAYS)
def test_several_pids_until_the_last_exits(spawn, way):
    arguments, user = way_of(way)
    path = program()
    first, second, third, _stranger = [start_worker(spawn, path, **user) for _ in range(4)]
    recorder = start_recording(spawn, *arguments, "-p", f"{first.pid},{second.pid}", "-p", third.pid,
                               "-p", first.pid, **user)
    for worker in first, second, third:
        await_samples(worker.pid)
    end(first)
    end(third)
    wait_until(lambda: query("SELECT count(end_ns) FROM process") == [(2,)], "their exits")
    assert recorder.poll() is None
    end(second)
    assert recorder.wait(30) == 0
    assert sorted(query("SELECT pid FROM process")) == sorted([(first.pid,), (second.pid,), (third.pid,)])
    assert analyze()["recording"]["pid_count"] == 3


@variants("way", WAYS, quick=2)
def test_a_name_is_followed_through_restarts(spawn, way):
    arguments, user = way_of(way)
    name = f"t{uuid.uuid4().hex[:10]}-long-server"
    path, other = program(name), program(f"{name}2")
    start_worker(spawn, other, **user)  # the kernel gives it the same 15 bytes
    first = start_worker(spawn, path, **user)
    recorder = start_recording(spawn, *arguments, "--name", name, "--name", f"{name[:11]}-?", **user)
    await_samples(first.pid)
    end(first)
    wait_until(lambda: query("SELECT count(end_ns) FROM process") == [(1,)], "its exit")

    daemon = start_worker(spawn, path, "daemon", **user)
    try:
        renamed = start_worker(spawn, program(), "work", f"{name[:11]}-r", **user)
        await_samples(daemon.working_pid)
        await_samples(renamed.pid)
    finally:
        os.kill(daemon.working_pid, signal.SIGKILL)
    assert "recording goes on" in finish(recorder)
    assert recorded_pids() - {daemon.pid} == {first.pid, daemon.working_pid, renamed.pid}


@pytest.mark.root
@variants("kind, by_folder, way", [("v2", False, "default"), ("pids", True, "ordinary"),
                                   ("pids", False, "perf"), ("v2", True, "ordinary")])
def test_a_cgroup_is_followed_though_it_is_made_again(make_slice, spawn, kind, by_folder, way):
    arguments, user = way_of(way)
    top, path = make_slice(kind), program()
    first, second, stranger = [start_worker(spawn, path, **user) for _ in range(3)]
    move(first.pid, top / "api" / "workers")
    move(stranger.pid, top / "api2")
    recorder = start_recording(spawn, *arguments, "--cgroup",
                               top / "api" if by_folder else f"/{top.name}/api", **user)
    await_samples(first.pid)
    end(first)
    remove_cgroup(top / "api")
    move(recorder.pid, top / "api")
    move(second.pid, top / "api")
    await_samples(second.pid)
    finish(recorder)
    assert recorded_pids() == {first.pid, second.pid}


@pytest.mark.root
@variants("kind, way", [("v2", "default"), ("name=systemd", "ordinary")])
def test_a_unit_is_awaited_and_found_in_its_templates_slice(make_slice, spawn, kind, way):
    arguments, user = way_of(way)
    top, path = make_slice(kind), program()
    instances = top / f"system-{path.name}\\x2dapi.slice"
    recorder = start_recording(spawn, *arguments, "--unit", f"{path.name}-api@a", "-e", "page-faults", **user)
    worker, stranger = [start_worker(spawn, path, **user) for _ in range(2)]
    move(stranger.pid, instances / f"{path.name}-api@b.service")
    move(worker.pid, instances / f"{path.name}-api@a.service")
    await_samples(worker.pid)
    assert "waiting for one" in finish(recorder)
    assert recorded_pids() == {worker.pid}
    assert query("SELECT subject FROM recording") == [(f"--unit {path.name}-api@a.service",)]
    assert query("SELECT max(enabled_ns) > 0 FROM reading JOIN series ON id = series_id "
                 "WHERE detail = 'page-faults'") == [(1,)]


@pytest.mark.root
def test_our_systemd_unit(make_slice, spawn, folder):
    """Runs its command as systemd would expand it, with its capabilities, on another user's process."""
    top, path = make_slice("v2"), program()
    worker = start_worker(spawn, path, **ORDINARY_USER)
    move(worker.pid, top / f"{path.name}.service")
    unit = (SOURCE / "contrib" / "stallscope@.service").read_text()
    for written, meant in [("%i", path.name), ("${METRICS}", str(folder)), ("=stallscope ", f"={executable()} "),
                           ("$OPTIONS", re.search(r'"OPTIONS=(.*)"', unit)[1]), ("%%", "%")]:
        unit = unit.replace(written, meant)
    kept = "".join(f",+{name.lower()}" for name in re.findall(r"CAP_(\w+)", unit))
    recorder = spawn(need("setpriv"), "--no-new-privs", f"--bounding-set=-all{kept}",
                     *re.search("^ExecStart=(.*)", unit, re.M)[1].split(), "-o", "out.db", stderr=subprocess.PIPE)
    wait_until(lambda: Path("out.db").exists() or recorder.poll() is not None, "the recording")
    await_samples(worker.pid)
    finish(recorder)
    assert f'target="{path.name}"' in Path(f"{path.name}.prom").read_text()
    record("-p", worker.pid, "--duration", "100ms", "--engine", "auto", output="root.db")
    for sql in "SELECT engine FROM recording", "SELECT DISTINCT code FROM note WHERE kind = 'limit' ORDER BY 1":
        assert query(sql) == query(sql, file="root.db")


@pytest.mark.root
@pytest.mark.full
@pytest.mark.parametrize("way", ["default", "perf"])
def test_a_flight_recorder_probes_each_restart(spawn, way):
    path = program()
    recorder = start_recording(spawn, *way_of(way)[0], "--name", path.name, "--pause", "collect", "--keep", "60s",
                               "--trigger", "pause>1s", "--metrics", "api.prom")
    wait_until(Path("api.prom").exists, "metrics of no process")
    assert analyze()["findings"] == []
    for _ in range(2):
        worker = start_worker(spawn, path)
        wait_until(lambda: query("SELECT count(*) > 5 FROM pauses WHERE pid = ?", worker.pid) == [(1,)], "its pauses")
        end(worker)
    finish(recorder)
    result = analyze()
    assert result["recording"]["pid_count"] == 2 and result["pauses"]["evidence"] == "exact"


@pytest.mark.full
@pytest.mark.parametrize("way", WAYS)
def test_restarts_are_seen_soon_and_leave_no_descriptors(spawn, way):
    arguments, user = way_of(way)
    path, counts, delays_ns = program(), [], []
    recorder = start_recording(spawn, *arguments, "--name", path.name, **user)
    for _ in range(6):
        worker = start_worker(spawn, path, **user)
        started_ns = time.monotonic_ns()
        await_samples(worker.pid)
        delays_ns.append(query("SELECT start_ns FROM process WHERE pid = ?", worker.pid)[0][0] - started_ns)
        counts.append(len(os.listdir(f"/proc/{recorder.pid}/fd")))
        end(worker)
    finish(recorder)
    print("descriptors", counts, "delays in ms", [delay // MS for delay in delays_ns])
    assert counts[-1] < counts[0] + 10  # under perf each restart takes three or more for each CPU
    assert sorted(delays_ns)[3] < 200 * MS


def test_a_name_that_only_the_recorder_has_matches_nothing():
    recorder = shutil.copy(executable(), f"./t{uuid.uuid4().hex[:10]}")
    result = subprocess.run([recorder, "record", "-o", "out.db", "--duration", "100ms", "--name", recorder[2:]],
                            capture_output=True, text=True)
    assert result.returncode == 1 and recorded_pids() == set()
    assert "waiting for one" in result.stderr and "no process matched --name" in result.stderr


@pytest.mark.root
def test_another_users_process_is_refused(spawn):
    _, user = way_of("ordinary")
    path = program()
    foreign = start_worker(spawn, path)
    assert f"process {foreign.pid}: permission denied" in error_line(record("--name", path.name, status=1, **user))
    own = start_worker(spawn, path, **user)
    assert f"process {foreign.pid}" in error_line(record("-p", f"{own.pid},{foreign.pid}", status=1, **user))
    assert "is not recorded" in record("--name", path.name, "--duration", "50ms", **user).stderr
    assert recorded_pids() == {own.pid}


def test_bad_targets():
    for arguments, status, words in [
        (["-p", "1,x"], 2, "'x' is not a whole number"),
        (["-p", "1,"], 2, "not a whole number"),
        (["-p", ""], 2, "not a whole number"),
        (["-p", "1", "2"], 2, "commas"),
        (["-p", "1", "--unit", "a"], 2, "either -p or --unit"),
        (["--name", "a", "b"], 2, "quote"),
        (["--name", ""], 2, "--name is empty"),
        (["--unit", "a@"], 2, "template"),
        (["--cgroup", f"/{uuid.uuid4().hex}"], 1, "there is no cgroup"),
    ]:
        assert words in error_line(record(*arguments, status=status))
    assert not Path("out.db").exists()


def test_doctor_examines_each_process(spawn):
    path = program()
    pids = [start_worker(spawn, path).pid for _ in range(2)]
    for target in ["-p", f"{pids[0]},{pids[1]}"], ["--name", path.name]:
        result = json.loads(stallscope("doctor", *target, "--format", "json").stdout)
        assert sorted(each["pid"] for each in result["processes"]) == sorted(pids)
        assert {"pid": result["pid"], "checks": result["process"]} == result["processes"][0]
    assert "no process matched" in error_line(stallscope("doctor", "--name", f"{path.name}x", status=1))


@pytest.mark.root
@pytest.mark.full
def test_ten_thousand_threads_need_no_descriptors(spawn):
    need_bpf()
    target = spawn(program(), "idle", 10000, stdin=subprocess.DEVNULL)
    if target.stdout.readline() != "ready\n":
        pytest.skip("10,000 threads cannot be made here")
    record("--engine", "bpf", "-p", target.pid, "--duration", "1s",
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert query("SELECT count(*) FROM thread") == [(10001,)]
    assert query("SELECT code FROM note WHERE kind = 'warning'") == []


@pytest.mark.root
@pytest.mark.full
@pytest.mark.parametrize("how, jobs", [("threads", 40000), ("forks", 5000)])
def test_brief_tasks_do_not_fill_the_file(how, jobs):
    need_bpf()
    record("--engine", "bpf", "--", program(), how, jobs, stdin=subprocess.DEVNULL)
    assert query("SELECT count(*) FROM thread")[0][0] < jobs * (2 if how == "forks" else 1) / 2
    for table in "sample", "long_wait", "thread_time":
        assert query(f"SELECT count(*) FROM {table} WHERE thread_id NOT IN (SELECT id FROM thread)") == [(0,)]
    assert query("SELECT count(*) FROM thread WHERE process_id NOT IN (SELECT id FROM process)") == [(0,)]
    assert "oversampled" not in {warning["code"] for warning in analyze()["recording"]["warning_details"]}
