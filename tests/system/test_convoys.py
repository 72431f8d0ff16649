"""Lock convoys, on real threads whose locks and holders are known."""
import os
import subprocess
from pathlib import Path

import pytest

import convoys
import noise
from convoys import (BACKING_OFF, BUILDS, BUSY_TWINS, LOCKS, QUIET_TWINS, SPINNING, build,
                     check_convoy, check_healthy, check_waste, cpu_share, is_in, run)
from harness import (MS, ORDINARY_USER, analyze, json_lines, need, need_bpf, query, record, stallscope,
                     variants, wait_until, watched_ms)
from results import codes_found, curve, kinds_found
from scenes import WAIT_FUTEX_LOCK
from toolchains import build_ghc, dotnet_command, erlang_command

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def skip_if_yielded_away(truth, ms):
    """A yield gives the CPU to any task, whatever its priority. Alone, the workload keeps two busy."""
    cpus = truth["cpu_ns"] / (ms * MS)
    noise.skip_if(cpus < 1, f"threads that yield were left {cpus:.2f} CPUs")


def planted(lock, *how, **options):
    # A holder that sleeps makes a convoy however few CPUs a busy machine leaves it.
    settings = [] if lock in SPINNING else ["nap=100"]
    program, steal = build("convoy.c", *how), noise.Steal()
    report, truth = run(program, lock, f"ms={watched_ms(700)}", *settings, **options)
    check_convoy(lock, report, truth)
    steal.skip_if_over(0.1)
    check_waste(lock, report["convoys"][0], truth)
    return report["convoys"][0], truth


# Each lock with another build; the full tests have every pair.
@pytest.mark.timed
@pytest.mark.parametrize("lock, how", [
    pytest.param(lock, BUILDS[5 * i % 8 * 2 + i % 2],
                 marks=[] if lock in ["ttas", "yield", "mutex"] else pytest.mark.full)
    for i, lock in enumerate(LOCKS)], ids=str)
def test_convoy_is_found(lock, how):
    convoy, _ = planted(lock, *how)
    if lock not in BACKING_OFF:
        assert convoy["holder_evidence"] == "breakpoint"
        assert convoy["symbol"] == (None if lock == "mcs" else "shared_lock")


@pytest.mark.full
@pytest.mark.parametrize("lock, how", [(lock, how) for lock in LOCKS for how in BUILDS], ids=str)
def test_every_build(lock, how):
    planted(lock, *how)


@pytest.mark.full
@variants("lock", ["ttas", "mutex"])
def test_no_names_are_needed(lock):
    named = build("convoy.c", "gcc", "-static")
    subprocess.run([need("strip"), named, "-o", "stripped"], check=True)
    symbols = subprocess.run([need("nm"), named], capture_output=True, text=True).stdout
    start, = [line.split()[0] for line in symbols.splitlines() if line.endswith(" critical_section")]
    report, truth = run("./stripped", lock, "ms=400", "threads=8")
    check_convoy(lock, report, truth, holder=f"stripped+{int(start, 16):#x}")
    assert report["convoys"][0]["wasted_ns"] < 1.1 * truth["wait_ns"] + 20 * MS


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("lock", ["ttas", "ticket", "flag", "mutex", "shared"])
def test_unoptimised_cpp(lock, compiler):
    report, truth = run(build("convoy.cpp", compiler, "-std=c++17", "-O0"), lock, watched_ms(400))
    if lock == "flag":
        skip_if_yielded_away(truth, watched_ms(400))
    convoy, = report["convoys"]
    assert int(convoy["address"], 16) - truth["lock"] in [0, 4]
    assert convoy["holder_evidence"] == "breakpoint"
    assert is_in(convoy["holders"][0]["stack"], "critical_section")


@pytest.mark.timed
@variants("lock", ["ttas", "ticket", "mutex"])
def test_without_root(lock):
    planted(lock, **ORDINARY_USER)


@pytest.mark.full
def test_two_locks_behind_one_function():
    report, _ = run(build("convoy.c"), "ticket", "threads=4", "locks=2", "ms=500")
    assert sorted(convoy["symbol"] for convoy in report["convoys"]) == ["other_locks", "shared_lock"]
    assert [convoy["threads"] for convoy in report["convoys"]] == [2, 2]


@pytest.mark.full
def test_a_mutex_taken_between_attempts_is_another_lock():
    report, _ = run(build("convoy.c"), "timed", "nap=100", "ms=500")
    assert query(f"SELECT 1 FROM sample WHERE wait = {WAIT_FUTEX_LOCK}"), "nobody met at the mutex"
    convoy = report["convoys"][0]
    assert convoy["address"] is None
    assert is_in(convoy["holders"][0]["stack"], "critical_section")


@pytest.mark.full
def test_readers_that_give_way_to_writers_wait_for_the_same_lock():
    report, truth = run(build("convoy.c"), "readers", "nap=100", "ms=400")
    assert [convoy["address"] for convoy in report["convoys"]] == [hex(truth["lock"])]
    near = query(f"SELECT DISTINCT address FROM sample WHERE abs(address - {truth['lock']}) < 16")
    assert near == [(truth["lock"],)]


@pytest.mark.full
def test_calm_locks_do_not_keep_a_convoy_from_being_studied():
    report, _ = run(build("convoy.c"), "ttas", "tour=16", "after=400", f"ms={watched_ms(1600)}")
    convoy = report["convoys"][0]
    assert (convoy["symbol"], convoy["holder_evidence"]) == ("shared_lock", "breakpoint")


@pytest.mark.full
def test_holder_is_not_the_busiest_code():
    report, _ = run(build("convoy.c"), "ticket", "inside=100000", "outside=250000", "threads=6",
                    f"ms={watched_ms(600)}")
    convoy, = report["convoys"]
    assert is_in(convoy["holders"][0]["stack"], "critical_section")
    assert not any(is_in(holder["stack"], "outside_work") for holder in convoy["holders"])


@pytest.mark.timed
@pytest.mark.root
def test_holder_asleep():
    report, truth = run(build("convoy.c"), "mutex", "inside=1000", "nap=3000", "ms=500")
    convoy, = report["convoys"]
    assert is_in(convoy["holders"][0]["stack"], "nanosleep")
    assert convoy["held_ns"]["asleep"] > 5 * convoy["held_ns"]["running"]
    assert convoy["wasted_ns"] == pytest.approx(truth["wait_ns"], rel=0.15)
    waits = convoy["waits"]
    assert waits["count"] > truth["rounds"] / 2
    assert waits["p50_ns"] <= waits["p99_ns"] <= waits["max_ns"] >= 3 * MS
    assert codes_found(report) == ["convoy.asleep"]
    stallscope("analyze", "out.db", "--fail-if", "convoy>20%", status=3)


@pytest.mark.full
def test_convoy_is_dated_and_lowers_the_curve():
    report, truth = run(build("convoy.c"), "ticket", "ms=1000", "after=500")
    convoy, = report["convoys"]
    assert abs(min(e["start_ns"] for e in convoy["episodes"]) - truth["start_ns"]) < 200 * MS
    assert "growth" not in kinds_found(report)
    worst, = [point for point in curve(report, "effective")["points"] if point["window_ns"] == 200 * MS]
    assert worst["mmu"] < 0.55 and worst["worst_start_ns"] > truth["start_ns"] - 100 * MS


@pytest.mark.full
def test_breakpoints_back_off_on_a_short_critical_section():
    report, truth = run(build("convoy.c"), "tas", "inside=100", "outside=20", "ms=1000")
    assert report["convoys"][0]["symbol"] == "shared_lock"
    releases, = query("SELECT count(*) FROM samples WHERE event = 'lock-release'")[0]
    assert releases < 300 < truth["rounds"] / 100


@pytest.mark.full
def test_growing_list():
    report, _ = run(convoys.growing_list(), 5)
    convoys.check_incident(report)
    check_healthy(run(convoys.growing_list(), 0.6, "--healthy")[0])


@pytest.mark.full
@variants("lock", ["tas", "spin", "mutex"])
def test_a_lock_for_each_thread(lock):
    report, _ = run(build("convoy.c"), lock, "locks=4", "inside=10", "outside=0", "ms=300")
    check_healthy(report)
    assert cpu_share(report, report["stalls"]["spin"]["total_ns"]) < 0.25


def healthy(twin, *how):
    report, _ = run(build("no_convoy.c", *how), twin, 300)
    check_healthy(report)
    idle = cpu_share(report, report["stalls"].get("idle", {"total_ns": 0})["total_ns"])
    assert idle > 0.2 if twin in BUSY_TWINS else idle < 0.05


@pytest.mark.timed
@pytest.mark.parametrize("twin, how", [
    pytest.param(twin, BUILDS[3 * i % 8 * 2],
                 marks=[] if twin in ["flag", "condition"] else pytest.mark.full)
    for i, twin in enumerate(BUSY_TWINS + QUIET_TWINS)], ids=str)
def test_healthy_twin(twin, how):
    healthy(twin, *how)


@pytest.mark.full
@pytest.mark.parametrize("how", BUILDS[::2], ids=" ".join)
@pytest.mark.parametrize("twin", BUSY_TWINS + QUIET_TWINS)
def test_every_healthy_build(twin, how):
    healthy(twin, *how)


@pytest.mark.full
@pytest.mark.parametrize("command", [["xz", "-T4", "-1", "--block-size=500000", "-k"],
                                     ["sort", "--parallel=4", "-o", "sorted"]], ids=lambda c: c[0])
def test_real_program(command, folder):
    (folder / "lines").write_text("".join(f"{i * 2654435761 % 2**32}\n" for i in range(600000)))
    record("--", need(command[0]), *command[1:], "lines")
    check_healthy(analyze())


@pytest.mark.full
@pytest.mark.root
def test_collector_threads_spinning_in_a_pause():
    record("--", build_ghc("GhcCollect.hs", "-threaded"), "+RTS", "-N2", "-qg0")
    report = analyze()
    assert report["pauses"]["count"] > 0
    check_healthy(report)


def test_imported_samples_are_judged_by_name(folder):
    turns = [["pthread_spin_lock", "worker"], ["update_table", "worker"]]
    (folder / "perf.txt").write_text("".join(
        f"demo 7/{tid} {10 + ms / 1000:.6f}: 1000000 cpu-clock:\n" +
        "".join(f"\t1000 {name}+0x4 (/demo)\n" for name in turns[(ms // 5 + tid) % 2]) + "\n"
        for ms in range(300) for tid in [7, 8]))
    convoy, = analyze(file="perf.txt")["convoys"]
    assert (convoy["found_by"], convoy["holder_evidence"]) == ("name", "likely")
    assert convoy["wasted_ns"] == pytest.approx(300 * MS, abs=5 * MS)
    assert convoy["holders"][0]["stack"] == turns[1]


@pytest.mark.full
@pytest.mark.parametrize("lock, nap_us, creep_us", [("tas", 10000, 800), ("mutex", 10000, 800),
                                                    ("tas", 20000, 0)])
def test_growth_outlives_the_detail(lock, nap_us, creep_us):
    # The holder sleeps. Were it to compete for a CPU, the scheduler would decide how long the other
    # thread waits, and the waiting could come on in one step.
    record("--keep", "2s", "--", build("convoy.c"), lock, "threads=2", "inside=0", "outside=0",
           "ms=16000", "rest=10000", f"nap={nap_us}", f"creep={creep_us}")
    report = analyze()
    assert report["convoys"]
    assert ("growth.summaries" in codes_found(report)) == (creep_us > 0)


@pytest.mark.speed
@pytest.mark.parametrize("kind, caller", [("spin", "UnderSpinLock"), ("monitor", "UnderMonitor"),
                                          pytest.param("lock", "UnderLock", marks=pytest.mark.full)])
@pytest.mark.full
def test_dotnet(kind, caller):
    report, _ = run(*dotnet_command("Contention.cs"), kind, 2000)
    convoy = report["convoys"][0]
    assert is_in(convoy["waiters"][0]["stack"], caller)
    assert is_in(convoy["holders"][0]["stack"], "Contention::Update")


@pytest.mark.full
def test_dotnet_private_monitors():
    """When code moves up a tier, all eight threads may queue for a mutex of the runtime's."""
    variables = {**os.environ, "DOTNET_TieredCompilation": "0"}
    check_healthy(run(*dotnet_command("Contention.cs"), "private", 2000, env=variables)[0])


def record_erlang(kind):
    record("--", *erlang_command("beam_tables.erl", "+S", "2", "+sbwt", "very_long"), kind, 1200)


def run_erlang(kind):
    """The report from when the VM has booted: loading its modules contends for locks too."""
    record_erlang(kind)
    span = analyze("--only", "recording")["recording"]
    return analyze("--from", f"{(span['end_ns'] - span['start_ns']) // MS - 1000}ms")


@pytest.mark.full
@pytest.mark.speed
def test_erlang_busy_waiting_is_idleness():
    report = run_erlang("light")
    check_healthy(report)
    assert cpu_share(report, report["stalls"]["idle"]["total_ns"]) > 0.3


@pytest.mark.full
@pytest.mark.speed
def test_erlang_shared_table():
    record_erlang("shared")
    # The VM may take over a second to end, and this convoy outweighs any of its boot.
    convoy = analyze()["convoys"][0]
    assert is_in(convoy["waiters"][0]["stack"], "ets_insert_2")


@pytest.mark.full
def test_erlang_private_tables():
    check_healthy(run_erlang("private"))


def queue_for(kind):
    need_bpf()
    said, = json_lines(record("--engine", "bpf", "--", build("sleeping_locks.c"), kind, 500).stdout)
    return analyze(), said


@pytest.mark.timed
@pytest.mark.root
@variants("kind, symbol, holder", [
    ("queued", None, "critical_section"), ("mmap", "mmap_lock", "protect_pages"),
    ("sysv", None, "critical_section"), ("posix", None, "critical_section"),
    ("flock", "contended", "critical_section"), ("fcntl", "contended", "critical_section"),
    ("inode", "i_rwsem", "write_much")], ids=str)
def test_a_lock_that_only_the_kernel_shows(kind, symbol, holder):
    report, truth = queue_for(kind)
    convoy = report["convoys"][0]
    assert (convoy["found_by"], convoy["holder_evidence"]) == ("kernel", "waker")
    assert (convoy["symbol"] and os.path.basename(convoy["symbol"])) == symbol
    assert len(convoy["pids"]) == 1 if kind == "mmap" else len(convoy["pids"]) >= 4
    if symbol in (None, "contended"):  # a call that takes a kernel lock also spins for it, and works
        assert convoy["wasted_ns"] == pytest.approx(truth["wait_ns"], rel=0.3)
    found = next(one for one in report["findings"] if one["kind"] == "convoy")
    figures = found["figures"]
    assert is_in(figures["holder"], holder)
    remedy = {"mmap": "Map, unmap", "inode": "several files"}.get(kind, "lock")
    assert ("CPUs" if found["code"] == "convoy.runnable" else remedy) in found["advice"]
    assert figures["holder_syscall"] == {"mmap": "mprotect", "inode": "pwrite64"}.get(kind)


@pytest.mark.timed
@pytest.mark.root
@variants("kind", ["barrier", "jobs", "errands"])
def test_semaphores_that_are_no_lock(kind):
    assert not [convoy for convoy in queue_for(kind)[0]["convoys"] if convoy["symbol"] is None]


@pytest.mark.root
def test_each_wait_in_a_deadlock_has_its_owner(spawn):
    need_bpf()
    target = spawn(build("sleeping_locks.c"), "deadlock", 60_000)
    wait_until(lambda: sum("futex" in task.read_text()
                           for task in Path(f"/proc/{target.pid}/task").glob("*/wchan")) == 5, "the deadlock")
    record("--engine", "bpf", "-p", target.pid, "--duration", "300ms")
    owners = dict(query("""SELECT waiter.tid, owner.tid FROM long_wait
                           JOIN thread waiter ON waiter.id = thread_id JOIN thread owner ON owner.id = by_thread_id
                           WHERE ended_by = 'nothing'"""))
    tids = sorted(owners, key=lambda tid: (tid - target.pid) % 2**22)
    assert len(tids) == 5 and [owners[tid] for tid in tids] == tids[1:] + tids[:1]
