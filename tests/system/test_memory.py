"""Counters, the canary and the memory verdict, against the real kernel."""
import contextlib
import os
import re
import sqlite3
import statistics
import subprocess
from pathlib import Path

import pytest
import noise
import recordings
import scenes
from harness import (MS, ONE_CPU, ORDINARY_USER, PARANOIA, S, analyze, build_c, error_line, executable,
                     json_lines, need, query, record, stallscope)
from noted import notes
from results import codes_found, examined, kinds_found

FIRST_CPU, LAST_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


def behaviours(*steps, threads=1):
    return [build_c("behaviours.c"), threads, *steps]


def totals(memory):
    return {(one["series"], one["name"]): one["total"] for one in memory["counters"]}


def rise(series, file="out.db"):
    """How much a series' readings rose, in its unit."""
    return query("SELECT (max(value) - min(value)) * scale FROM reading"
                 " JOIN series ON id = series_id WHERE name = ?", series, file=file)[0][0]


def fake_sysfs():
    """A processor whose memory events are all the software cpu-clock, which counts nanoseconds."""
    files = {"devices/system/cpu/modalias": "cpu:type:x86,ven0000fam0006mod0001:feature:"}
    for pmu in "cpu", "uncore_imc_0", "uncore_imc_1":
        names = ["cache-misses"] if pmu == "cpu" else ["cas_count_read", "cas_count_write"]
        own = {"type": 1, "format/event": "config:0-7", **{f"events/{n}": "event=0" for n in names}}
        if pmu != "cpu":
            own["cpumask"] = FIRST_CPU
        files |= {f"bus/event_source/devices/{pmu}/{name}": text for name, text in own.items()}
    for name, text in files.items():
        Path("sys", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sys", name).write_text(f"{text}\n")
    return {**os.environ, "STALLSCOPE_SYSFS": str(Path("sys").resolve())}


@pytest.mark.timed
@pytest.mark.root
def test_traffic_is_read_scaled_and_traced_to_functions():
    steal = noise.Steal()
    record("--budget", "off", "--", *behaviours("parse:900", "render:300"), env=fake_sysfs())
    result = analyze()
    memory, cpu_ns = result["memory"], result["recording"]["cpu_ns"]
    assert memory["source"] == "uncore" and notes("memory.no-prefetches")
    # Two boxes, two directions, and a line for each nanosecond.
    assert memory["bytes_per_s"] == pytest.approx(2 * 2 * 64e9, rel=0.05)
    # The clock goes on while a hypervisor has the CPU, and the kernel's account does not.
    own_ns = totals(memory)["target.dram", "cpu/cache-misses/"] / 64
    assert 0.95 * cpu_ns < own_ns < 1.05 * cpu_ns + steal.ns()
    assert [one["symbol"] for one in memory["symbols"][:2]] == ["parse", "render"]
    assert re.search(r"moved 2\d\d GB/s\. The program read an\s+estimated",
                     stallscope("analyze", "out.db").stdout)


def test_controllers_that_are_forbidden_give_no_rate():
    if not ORDINARY_USER or PARANOIA not in (1, 2):
        pytest.skip("needs an ordinary user who may count their own processes only")
    record("--", *behaviours("parse:300"), env=fake_sysfs(), **ORDINARY_USER)
    result = analyze()
    assert result["memory"]["source"] == "core"
    assert notes("memory.no-controllers")


@pytest.mark.timed
def test_a_quiet_run_has_every_series_and_no_rate_without_a_counter():
    Path("empty").mkdir()
    steal = noise.Steal()
    record("--", *behaviours("mixed:1200"), env={**os.environ, "STALLSCOPE_SYSFS": "empty"})
    result = analyze()
    memory = result["memory"]
    assert (memory["source"], memory["bytes_per_s"], memory["symbols"]) == ("canary", None, None)
    assert 30 < memory["latency_ns"] < 1000, "a load from DRAM, not from a cache"
    assert not {"memory", "knee"} & set(kinds_found(result))
    assert "B/s" not in stallscope("analyze", "out.db").stdout

    cpu_ns = result["recording"]["cpu_ns"]
    assert 0.5 * cpu_ns < rise("target.cpu") < cpu_ns + 20 * MS
    parts_ns = rise("target.user") + rise("target.system")
    assert parts_ns == pytest.approx(rise("target.cpu"), abs=150 * MS)
    assert rise("machine.busy") > 0.7 * rise("target.cpu")
    assert rise("target.faults") <= rise("machine.faults") > 0
    (first_ns, last_ns), = query("SELECT min(value) * scale, max(value) * scale FROM reading"
                                 " JOIN series ON id = series_id WHERE name = 'machine.steal'")
    assert steal.before_ns <= first_ns <= last_ns <= noise.stolen_ns()


@pytest.mark.full
@pytest.mark.skipif(FIRST_CPU == LAST_CPU, reason="needs two CPUs")
@pytest.mark.parametrize("cpus, nodes", [({FIRST_CPU, LAST_CPU}, 2), ({LAST_CPU}, None)])
def test_one_numa_node_does_not_speak_for_the_others(cpus, nodes):
    for node, cpu in enumerate([FIRST_CPU, LAST_CPU]):
        Path(f"sys/devices/system/cpu/cpu{cpu}/node{node}").mkdir(parents=True)
    record("--", "sleep", "0.9", env={**os.environ, "STALLSCOPE_SYSFS": "sys"},
           preexec_fn=lambda: os.sched_setaffinity(0, cpus))
    assert query("SELECT max(value) FROM reading JOIN series ON id = series_id"
                 " WHERE name = 'canary.nodes'") == [(nodes,)]
    # This machine's own latency is beside the point.
    with contextlib.closing(sqlite3.connect("out.db")) as db, db:
        db.execute("UPDATE reading SET value = 100"
                   " WHERE series_id = (SELECT id FROM series WHERE name = 'canary.latency')")
    assert analyze()["memory"]["verdict"] == ("unknown" if nodes else "quiet")


def test_the_verdict_follows_the_canarys_readings():
    """This machine's own latency may be anything, so a real recording is given known ones."""
    recordings.unpack("steady-work")
    for latency_ns, verdict in (100, "quiet"), (400, "unknown"):
        with contextlib.closing(sqlite3.connect("out.db")) as db, db:
            db.execute("UPDATE reading SET value = ? WHERE series_id = "
                       "(SELECT id FROM series WHERE name = 'canary.latency')", [latency_ns])
        memory = analyze()["memory"]
        assert (memory["verdict"], memory["episode_count"]) == (verdict, 0)


def test_no_canary_is_unknown():
    record("--no-canary", "--", *behaviours("parse:600"))
    assert analyze()["memory"]["verdict"] == "unknown"
    assert not query("SELECT * FROM series WHERE name LIKE 'canary%'")


@pytest.mark.parametrize("user", [{}, ORDINARY_USER], ids=["as started", "ordinary user"])
def test_named_events_are_counted_and_a_silent_one_is_unavailable(user):
    if user and PARANOIA > 2:
        pytest.skip("an ordinary user may open no events")
    pages = 5000
    touch = (f"import mmap; m = mmap.mmap(-1, {pages} * 4096)\n"
             f"for i in range({pages}): m[i * 4096] = 1")
    counts = []
    for program in "import mmap", touch:
        record("-e", "page-faults,emulation-faults", "--", need("/usr/bin/python3"), "-S", "-c",
               program, **user)
        counts.append(totals(analyze()["memory"]))
    before, after = (count["event", "page-faults"] for count in counts)
    assert after - before == pytest.approx(pages, rel=0.03)
    assert counts[1]["event", "emulation-faults"] is None
    assert re.search(r"unavailable +emulation-faults", stallscope("analyze", "out.db").stdout)


@pytest.mark.full
def test_a_counter_leaves_out_a_neighbour_on_the_same_cpu(spawn):
    """It faults all the time, and the target never does."""
    neighbour = spawn(*ONE_CPU, need("/usr/bin/python3"), "-S", "-c",
                      "import mmap\nprint(flush=True)\nwhile True: mmap.mmap(-1, 4096)[0] = 1")
    target = spawn(*ONE_CPU, *behaviours("parse:100", "parse:60000"))
    neighbour.stdout.readline()
    target.stdout.readline()
    steal = noise.Steal()
    record("-e", "page-faults,cpu-clock", "-p", target.pid, "--duration", "400ms")
    counts = dict(query("SELECT detail, max(value) FROM reading JOIN series ON id = series_id "
                        "WHERE name = 'event' GROUP BY 1"))
    assert counts["page-faults"] < 10
    (running_ns,), = query("SELECT cpu_ns FROM process")
    assert 0.5 * running_ns < counts["cpu-clock"] < 1.2 * running_ns + steal.ns()


def test_an_unknown_event_gets_suggestions_and_starts_nothing():
    result = record("-e", "page-fualts", "--", "touch", "ran", status=None)
    assert "did you mean page-faults" in error_line(result)
    assert not list(Path().iterdir())


def test_root_is_not_advised_for_a_counter_that_the_machine_lacks():
    if not ORDINARY_USER or PARANOIA > 2:
        pytest.skip("needs an ordinary user who may open events")
    if list(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles")):
        pytest.skip("this machine counts cycles")
    result = record("-e", "cycles", "--", "true", status=None, **ORDINARY_USER)
    assert "no hardware counters" in error_line(result) and "sudo" not in error_line(result)


def test_instructions_agree_with_perf():
    command = [need("sha256sum"), "zeros"]
    Path("zeros").write_bytes(bytes(64 << 20))
    perf = subprocess.run([need("perf"), "stat", "-x,", "-e", "instructions:u", *command],
                          capture_output=True, text=True)
    count = re.search(r"^([1-9]\d*),.*instructions", perf.stderr, re.MULTILINE)
    if not count:
        pytest.skip("perf counts no instructions here: the machine has no PMU")
    record("-e", "instructions:u", "--", *command)
    ours = totals(analyze()["memory"])["event", "instructions:u"]
    assert ours == pytest.approx(int(count[1]), rel=0.05)


@pytest.mark.full
def test_a_busy_neighbour_is_named(spawn):
    spawn(*behaviours("parse:9000", threads=8)).stdout.readline()
    record("--", "sleep", "2.5")
    assert query("SELECT max(value) FROM reading JOIN series ON id = series_id"
                 " WHERE name = 'other.cpu' AND detail = 'behaviours'")[0][0] >= 0.2


@pytest.mark.full
@pytest.mark.skipif(FIRST_CPU == LAST_CPU, reason="needs two CPUs")
def test_the_canary_feels_a_streaming_hog(spawn):
    """The two hogs take turns on one CPU, for twenty runs each, while the canary is on another."""
    hog = spawn("taskset", "-c", LAST_CPU, *behaviours(*["parse:800", "flood:800"] * 20))
    hog.stdout.readline()
    record("--", "sleep", "32", preexec_fn=lambda: os.sched_setaffinity(0, {FIRST_CPU}))
    medians = {"parse": [], "flood": []}
    for run in json_lines(hog.stdout.read()):
        rows = query("SELECT value FROM reading JOIN series ON id = series_id"
                     " WHERE name = 'canary.latency' AND time_ns BETWEEN ? AND ?",
                     run["start_ns"], run["end_ns"])
        medians[run["name"]].append(statistics.median(row[0] for row in rows))
    print({name: statistics.median(values) for name, values in medians.items()},
          sum(a < b for a, b in zip(medians["parse"], medians["flood"])), "of 20 pairs")
    assert statistics.median(medians["flood"]) > statistics.median(medians["parse"])


@pytest.mark.full
def test_quiet_runs_are_called_quiet():
    verdicts = []
    for _ in range(20):
        record("--", *behaviours("parse:1500"))
        verdicts.append(analyze()["memory"]["verdict"])
    print(verdicts)
    assert verdicts.count("quiet") >= 19


@pytest.mark.full
@pytest.mark.speed
def test_the_canary_costs_under_half_a_percent_of_a_core(spawn):
    options = {"with.db": [], "without.db": ["--no-canary"]}
    for recorder in [spawn(executable(), "record", "-o", file, *more, "--", "sleep", "15")
                     for file, more in options.items()]:
        assert recorder.wait() == 0
    shares = [rise("recorder.cpu", file) / (15 * S) for file in options]
    print(shares)
    assert shares[0] - shares[1] < 0.005
    # Two recorders differ by more than it costs, so only its readings show that it ran.
    with_it, without = (query("SELECT count(*) FROM reading JOIN series ON id = series_id"
                              " WHERE name = 'canary.latency'", file=file)[0][0] for file in options)
    assert with_it >= 140 and without == 0


def import_slow_episode():
    """Ten minutes of a service like one in a cloud, as a table of the recorder's own series."""
    rows = [f"{t},{600 if 200 < t <= 500 else 120 + t % 7},1" for t in range(1, 601)]
    Path("table.csv").write_text("\n".join(["time,canary.latency,canary.control", *rows]))
    stallscope("import", "table.csv", "-o", "out.db")


def test_slow_memory_fails_a_check_and_is_drawn():
    import_slow_episode()
    result = analyze("--fail-if", "memory", status=3)
    (episode,) = result["memory"]["episodes"]
    assert (episode["verdict"], episode["end_ns"] - episode["start_ns"]) == ("slow", 300 * S)
    assert codes_found(result) == ["memory"]  # and not whose traffic it was
    stallscope("plot", "out.db", "--kind", "memory", "-o", "out.svg")
    texts = re.findall(r">([^<]+)</text>", Path("out.svg").read_text())
    assert {"Memory: slow", "slow", "memory latency"} <= set(texts)


@pytest.mark.parametrize("latency_ns, verdict, status", [(120, "quiet", 0), (400, "unknown", 1)])
def test_memory_that_is_slow_throughout_is_not_cleared(latency_ns, verdict, status):
    rows = [f"{t},{latency_ns + t % 7},1" for t in range(1, 61)]
    Path("table.csv").write_text("\n".join(["time,canary.latency,canary.control", *rows]))
    result = analyze(file="table.csv")
    assert result["memory"]["verdict"] == verdict
    assert ("latency" in examined(result)) == (verdict == "quiet")
    check = stallscope("analyze", "table.csv", "--fail-if", "memory", status=status)
    assert ("ns in calm time" in " ".join(check.stdout.split())) == (verdict == "quiet")
    assert ("high throughout" in check.stderr) == (verdict == "unknown")


@pytest.mark.parametrize("stolen, blamed", [(None, False), (0, False), (0.02, False), (0.5, True)])
def test_the_host_is_blamed_for_extra_samples_only_if_it_stole_the_time(stolen, blamed):
    scene = scenes.steady()
    scene.db.execute("UPDATE process SET cpu_ns = ?", [3 * S])
    for name, cpus in ("target.cpu", 1.5), ("machine.busy", 1.5), ("machine.steal", stolen):
        if cpus is not None:
            scene.counter(name, cpus, 2 * S)
    [warning] = analyze(file=scene.save("a.db"))["recording"]["warning_details"]
    assert warning["code"] == ("oversampled.steal" if blamed else "oversampled")
    assert warning["figures"]["sampled_ns"] == 4 * S
