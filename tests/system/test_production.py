"""Leaving the recorder running: faults, the budget, the flight recorder and its metrics."""
import contextlib
import os
import random
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (MS, ORDINARY_USER, OWN_PIDS, S, SOURCE, analyze, build_c, executable, json_lines, need,
                     query, record, recorded_ns, stallscope, start_recording, variants, wait_until)
from noted import subjects, told
from probing import attach, defined_uprobes, start_waiting


class Service:
    """The churning workload, with its log in a file so that it never blocks."""

    def __init__(self, spawn, *arguments):
        with open("service.log", "w") as log:
            self.process = spawn(build_c("service.c"), *arguments, stdin=subprocess.PIPE, stdout=log)
        self.attach = ["-p", self.process.pid, "--pause", "collect"]
        self.assert_runs_on()

    def pauses(self):
        return json_lines(Path("service.log").read_text().rpartition("\n")[0])

    def assert_runs_on(self):
        count = len(self.pauses())
        wait_until(lambda: len(self.pauses()) > count + 1, "the service to go on")

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(30) == 0

    def assert_pauses_are_real(self, file="out.db"):
        real = self.pauses()
        found = query("SELECT start_ns, end_ns FROM pauses", file=file)
        assert found
        for start_ns, end_ns in found:
            assert any(p["start_ns"] <= start_ns and end_ns <= p["end_ns"] for p in real)


@pytest.fixture
def service(spawn):
    started = []
    yield lambda *arguments: started.append(Service(spawn, *arguments)) or started[-1]
    for each in started:
        each.end()


def finish(recorder):
    recorder.terminate()
    _, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, errors
    return errors


def wait_for_recording(duration_ns, file="out.db"):
    wait_until(lambda: recorded_ns(file) >= duration_ns, "the recording to grow",
               timeout_s=30 + duration_ns / S)


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("kills", [3, 100])
def test_kill_9(spawn, service, kills):
    target = service()
    chance = random.Random(kills)
    for _ in range(kills):
        recorder = start_recording(spawn, *target.attach)
        wait_for_recording(200 * MS)
        time.sleep(chance.uniform(0, 0.5))
        recorder.kill()
        killed_ns = time.monotonic_ns()
        recorder.communicate()

        result = analyze()
        assert query("PRAGMA integrity_check") == [("ok",)]
        assert result["recording"]["complete"] is False
        assert killed_ns - result["recording"]["end_ns"] < 1 * S
        assert "serve" in [row["symbol"] for row in result["hot"]]
        assert result["pauses"]["count"] > 0
        target.assert_runs_on()
        wait_until(lambda: not defined_uprobes(recorder.pid), "the probes' definitions to go")
        os.unlink("out.db")


@pytest.mark.full
@pytest.mark.root
def test_a_run_in_any_container_removes_only_a_dead_recorders_definitions(spawn):
    program = build_c("pause_shapes.c", "-ldl")  # the service makes code, and so gets no uprobes
    recorder = attach(spawn, start_waiting(spawn, program, "plain", 1), "--pause", "pause_plain")
    # One that is not in use yet, and that neither the recorder nor its janitor will remove.
    event = defined_uprobes(recorder.pid)[0].split()[0] + "_unused"
    script = 'mount -t tracefs none /mnt && echo "$0 $1:0x1000" >>/mnt/uprobe_events'
    subprocess.run(["unshare", "--mount", "sh", "-c", script, event, program], check=True)

    def outlasts_another_run():
        subprocess.run([*OWN_PIDS, executable(), "record", "--force", "-o", "other.db", "--pause", "pause_plain",
                        "--", program, "plain", "1"], check=True)
        return any(line.startswith(event) for line in defined_uprobes(recorder.pid))

    assert outlasts_another_run()
    finish(recorder)
    assert not outlasts_another_run() and not defined_uprobes(recorder.pid)


@pytest.mark.root
def test_definition_left_by_a_recorder_with_the_same_pid_is_replaced(spawn):
    """As in a container, where each run has the same pid. The shell becomes the recorder."""
    program = build_c("pause_shapes.c", "-ldl")
    event = f"p:stallscope_{os.stat('/proc/self/ns/pid').st_ino}_$$/probes0"
    script = (f'mount -t tracefs none /mnt && echo "{event} $0:0x1000" >>/mnt/uprobe_events && '
              'umount /mnt && exec "$@"')
    recorder = spawn(need("unshare"), "--mount", "sh", "-c", script, program, executable(), "record",
                     "-o", "out.db", "--pause", "pause_plain", "--", program, "plain", 3)
    recorder.communicate(timeout=60)
    assert recorder.returncode == 0 and not defined_uprobes(recorder.pid)
    assert query("SELECT DISTINCT evidence FROM coverage WHERE source = 'pauses'") == [("exact",)]
    assert query("SELECT count(*) FROM pause") == [(3,)]


DIE_IN_A_COMMIT = """
import os, sqlite3
db = sqlite3.connect("out.db")
db.execute("PRAGMA cache_size = 1")
db.execute("DELETE FROM sample")
db.executemany("INSERT INTO switch VALUES (?, 1, 1)", ((n,) for n in range(100000)))
os._exit(0)
"""


@pytest.mark.parametrize("read_only", [False, pytest.param(True, marks=pytest.mark.root)])
def test_journal_of_a_killed_writer_is_rolled_back(folder, read_only):
    record("--", build_c("family.c"))
    before = analyze()
    subprocess.run([sys.executable, "-c", DIE_IN_A_COMMIT], check=True)
    assert os.path.getsize("out.db-journal") > 0
    if read_only:
        for path in (folder, "out.db", "out.db-journal"):
            os.chmod(path, 0o555)
    assert analyze(**ORDINARY_USER if read_only else {}) == before
    assert os.path.exists("out.db-journal") == read_only


def test_force_does_not_inherit_an_old_journal():
    record("--", build_c("family.c"))
    subprocess.run([sys.executable, "-c", DIE_IN_A_COMMIT], check=True)
    record("--", "true")
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert query("SELECT name FROM process") == [("true",)]


def test_launched_command_outlives_a_failed_recording(spawn):
    recorder = start_recording(
        spawn, "-F", 4000, "--", build_c("service.c"), stdin=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert any("Recording has stopped" in line for line in recorder.stderr)
    stopped_ns = time.monotonic_ns()
    assert any(json_lines(line)[0]["start_ns"] > stopped_ns for line in recorder.stdout)
    recorder.communicate("")
    assert recorder.returncode == 125
    assert query("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("hold_s", [1.5, 5])
def test_reader_that_holds_the_file_loses_nothing(spawn, service, hold_s):
    target = service()
    recorder = start_recording(spawn, *target.attach)
    wait_for_recording(200 * MS)
    with contextlib.closing(sqlite3.connect("out.db")) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM sample").fetchall()
        start_ns = time.monotonic_ns()
        time.sleep(hold_s)
        end_ns = time.monotonic_ns()
    finish(recorder)

    assert query("SELECT count(*) FROM loss") == [(0,)]
    held = [p for p in target.pauses() if start_ns < p["start_ns"] and p["end_ns"] < end_ns]
    assert query("SELECT count(*) FROM pauses WHERE start_ns >= ? AND end_ns <= ?",
                 held[0]["start_ns"], held[-1]["end_ns"]) == [(len(held),)]


@pytest.mark.full
@pytest.mark.root
def test_stopped_recorder_counts_its_loss(spawn, service):
    target = service()
    recorder = start_recording(spawn, *target.attach)
    wait_for_recording(200 * MS)
    recorder.send_signal(signal.SIGSTOP)
    time.sleep(2)
    recorder.send_signal(signal.SIGCONT)
    wait_for_recording(2800 * MS)
    finish(recorder)

    result = analyze()["recording"]
    assert result["lost"] > 0 and "lost-records" in [one["code"] for one in result["warning_details"]]
    target.assert_runs_on()
    target.assert_pauses_are_real()


@pytest.mark.full
@pytest.mark.parametrize("user", [{}, ORDINARY_USER], ids=["as-is", "ordinary"])
def test_a_loss_that_lasts_to_the_end_is_counted(user):
    """No later record comes, with which the kernel would report it."""
    script = 'sleep 0.1; kill -STOP $PPID; "$0" count 1000; kill -CONT $PPID'
    result = record("--", "sh", "-c", script, build_c("off_cpu.c"), **user)
    own, = json_lines(result.stdout)
    (lost,), = query("SELECT sum(count) FROM loss WHERE source = 'samples'")
    recording = analyze()["recording"]
    assert recording["lost"] >= lost > 0
    # The sampling clock runs on while a hypervisor has the CPU; the thread's own may not.
    assert 0.85 < (recording["samples"] + lost) / (own["cpu_ns"] / MS) < 1.6


@pytest.mark.full
@pytest.mark.root
def test_two_recorders_on_one_process(spawn, service):
    target = service()
    recorders = [start_recording(spawn, *target.attach, output=name) for name in ("a.db", "b.db")]
    wait_for_recording(400 * MS, "b.db")
    finish(recorders[0])
    first_ended_ns = time.monotonic_ns()
    wait_until(lambda: query("SELECT 1 FROM pauses WHERE start_ns > ?", first_ended_ns, file="b.db"),
               "the second recorder's probes to outlive the first's")
    finish(recorders[1])
    target.assert_runs_on()
    for name in ("a.db", "b.db"):
        target.assert_pauses_are_real(name)
        assert "serve" in [row["symbol"] for row in analyze(file=name)["hot"]]


PING_PONG = """
import os, time
ping, pong = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(ping[1])
    while os.read(ping[0], 1):
        os.write(pong[1], b"x")
    os._exit(0)
for _ in range(30000):
    os.write(ping[1], b"x")
    os.read(pong[0], 1)
time.sleep(%d)
"""


def switch_coverage():
    return query("SELECT coverage.end_ns = recording.end_ns FROM coverage, recording "
                 "WHERE source = 'switches' ORDER BY coverage.id")


@pytest.mark.timed
@variants("calm_s, coverage", [(0, [(0,)]), (6, [(0,), (1,)])])
def test_budget_sheds_and_restores_switch_records(calm_s, coverage):
    record("--engine", "perf", "--runtime", "none", "--budget", "0.5%", "-F", 99, "--", sys.executable, "-c",
           PING_PONG % calm_s)
    assert switch_coverage() == coverage
    result = analyze()["recording"]
    assert "context-switch records" in told("budget.shed")
    assert result["cost_ns"] > 0
    assert query("SELECT period_ns FROM coverage WHERE source = 'samples'") == [(S // 99,)]


@pytest.mark.full
def test_budget_off_sheds_nothing():
    record("--engine", "perf", "--runtime", "none", "--budget", "off", "--", sys.executable, "-c", PING_PONG % 0)
    assert switch_coverage() == [(1,)]


def footprint(recorder):
    status = Path(f"/proc/{recorder.pid}/status").read_text()
    return {"file": os.path.getsize("out.db"),
            "memory": int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024,
            "descriptors": len(os.listdir(f"/proc/{recorder.pid}/fd")),
            "threads": query("SELECT count(*) FROM thread")[0][0],
            "symbols": query("SELECT count(*) FROM symbol")[0][0]}


def check_planted_stall(target):
    planted, = [p for p in target.pauses() if p["planted"]]
    result = analyze()
    assert any(planted["start_ns"] <= p["start_ns"] and p["end_ns"] <= planted["end_ns"]
               and p["end_ns"] - p["start_ns"] >= 200 * MS for p in result["pauses"]["list"])
    assert "planted_stall" in [row["symbol"] for row in result["pauses"]["symbols"]]
    assert "pause>150ms" in subjects("trigger.held")
    return result


@pytest.mark.timed
@pytest.mark.root
def test_flight_recorder_keeps_the_hit_and_the_last_second(spawn, service):
    target = service(3000)
    recorder = start_recording(spawn, *target.attach, "--keep", "1s", "--trigger", "pause>150ms",
                               "--metrics", "my service.prom")
    wait_until(lambda: len(query("SELECT 1 FROM expiry")) == 2, "detail to expire after the hit")
    assert analyze()["recording"]["complete"] is False
    finish(recorder)

    result = check_planted_stall(target)
    for table, column in [("sample", "time_ns"), ("switch", "time_ns"), ("pause", "start_ns")]:
        assert query(f"SELECT count(*) FROM {table} AS row, expiry WHERE row.{column} >= "
                     f"expiry.start_ns AND row.{column} < expiry.end_ns - {200 * MS}") == [(0,)]
    assert query("SELECT count(*) FROM thread, expiry WHERE thread.start_ns >= expiry.start_ns "
                 "AND thread.end_ns < expiry.end_ns") == [(0,)]
    # The thread that fell asleep before all that has expired is still known to sleep there.
    (expired_ns,), = query("SELECT sum(end_ns - start_ns) FROM expiry")
    asleep_ns = sum(row["ns"] for row in result["waits"] if "night_watch" in row["stack"])
    assert asleep_ns == pytest.approx(recorded_ns() - expired_ns, rel=0.1)
    (seconds, stw), = query("SELECT count(*), max(value) FROM reading JOIN series ON id = series_id "
                            "WHERE name = 'summary.stw'")
    assert seconds >= recorded_ns() // S - 1 and stw > 0.1

    metrics = Path("my service.prom").read_text()
    subprocess.run([need("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
    values = dict(re.findall(r'^stallscope_(\w+{.*}) (\S+)$',
                             metrics.replace('target="my service"', ""), re.M))
    (start_ns, end_ns), = query("SELECT start_ns, end_ns FROM recording")
    target.assert_runs_on()
    real = [p for p in target.pauses() if start_ns < p["start_ns"] and p["end_ns"] < end_ns]
    assert 0.95 * len(real) <= int(values["pause_seconds_count{}"]) <= len(real)
    assert int(values['pause_seconds_bucket{,le="0.1"}']) < int(values["pause_seconds_count{}"])
    assert values['mmu_ratio{,curve="stw",window="0.1"}'] == "0"
    assert float(values['time_seconds_total{,kind="stw"}']) > 0.2
    assert int(values["trigger_hits_total{}"]) >= 1
    assert 1e-9 < float(values["memory_latency_seconds{}"]) < 1e-4


def test_metrics_leave_out_what_is_unknown():
    record("--metrics", "out.prom", "--", "sleep", "0.1")
    metrics = Path("out.prom").read_text()
    assert "stallscope_lost_records_total{" in metrics
    assert "pause_seconds" not in metrics and 'curve="stw"' not in metrics


def test_unwritable_metrics_fail_before_the_command_runs():
    result = stallscope("record", "--metrics", "nowhere/out.prom", "--", "touch", "ran", status=125)
    assert "nowhere/out.prom" in result.stderr and os.listdir() == []


@pytest.mark.full
@pytest.mark.root
@pytest.mark.speed
def test_ten_minute_soak_levels_off(spawn, service):
    target = service(30_000)
    keep_s = 5
    recorder = start_recording(spawn, *target.attach, "--keep", f"{keep_s}s", "--trigger", "pause>150ms",
                               "--trigger-size", 1)  # a busy machine adds hits of its own
    readings, kept_ns = [], []
    for second in range(10, 601, 10):
        wait_for_recording(second * S)
        readings.append(footprint(recorder))
        kept_ns.append(recorded_ns() - query("SELECT total(end_ns - start_ns) FROM expiry")[0][0])
    finish(recorder)
    check_planted_stall(target)

    # The machine may stall it at any time, and the detail around that is kept by design: for the
    # ten longest spikes and for each hit, as for the latest seconds.
    thirds = slice(20, 40), slice(40, 60)
    hit_s, spike_s = 2 * keep_s + 2, keep_s + 2  # a hit has a margin on both sides
    assert max(kept_ns) < ((1 + len(subjects("trigger.held"))) * hit_s + 10 * spike_s) * S
    more_detail = max(1, max(kept_ns[thirds[1]]) / max(kept_ns[thirds[0]]))
    for name in readings[0]:
        middle, late = (max(row[name] for row in readings[part]) for part in thirds)
        print(f"{name}: {readings[5][name]} at 1 min, {middle} by 6:40, {late} by 10:00")
        assert late <= 1.15 * middle * (1 if name in ["memory", "descriptors"] else more_detail), name


def test_alert_rules():
    subprocess.run([need("promtool"), "test", "rules", SOURCE / "tests" / "system" / "alerts_test.yml"],
                   check=True)
