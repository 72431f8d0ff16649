"""Verdicts on stored recordings of real programs, against what those programs said of themselves.

recordings.py makes them again. Nothing here depends on the machine that the tests run on.
"""
import contextlib
import re
import sqlite3
from pathlib import Path

import pytest

import convoys
import incidents
import long_waits
import recordings
import scoring
import test_attribution
import test_go_ghc
import test_jvm
import test_knee
import test_off_cpu
import test_pause_hangs
import test_stragglers
from harness import MS, analyze, query, stallscope
from probing import assert_agrees, causes, pause_rows
from results import codes_found, examined, finding, hot_symbols, mmu
from servers import SERVERS
from test_formats import assert_still_there

each_recording = pytest.mark.parametrize("name", recordings.MAKERS)


def stored(name):
    """Its result, and what its workload measured."""
    own = recordings.unpack(name)["own"]
    return analyze(), own


@each_recording
def test_the_result_is_the_pinned_one(name):
    """If it has rightly changed, run `tests/system/recordings.py pin`."""
    then = recordings.unpack(name)
    del then["own"]
    assert_still_there(then, recordings.pinned(analyze("--top", 5)))


@each_recording
def test_nothing_is_kept_of_the_machine(name):
    recordings.unpack(name)
    assert query("SELECT host, kernel FROM recording") == [("example", "Linux x86_64")]
    strangers = query("SELECT detail FROM series WHERE name = 'other.cpu' UNION "
                      "SELECT name || coalesce(pid, '') || coalesce(cgroup, '') FROM outsider")
    assert [text for text, in strangers if not re.fullmatch(r"other\d+", text)] == []
    with contextlib.closing(sqlite3.connect("out.db")) as db:
        texts = [text for table, column in recordings.text_columns(db)
                 for text, in db.execute(f"SELECT DISTINCT {column} FROM {table}") if text]
    roots = {root for text in texts for root in re.findall(r"(?:^|[ '\"=(])/(\w+)/", text)}
    assert roots <= {"app", "usr", "lib", "proc", "sys", "dev"}
    content = Path("out.db").read_bytes() + (recordings.FOLDER / f"{name}.json").read_bytes()
    assert not re.findall(rb"/(?:tmp|home|root|var|opt|mnt)/|stallscope-(?:test|workloads)", content)


def test_each_stored_file_can_be_made_again_and_all_are_small():
    files = list(recordings.FOLDER.iterdir())
    assert {path.name for path in files} == {
        name + ending for name in recordings.MAKERS for ending in (".db.xz", ".json")}
    assert sum(path.stat().st_size for path in files) < 6 << 20


@pytest.mark.parametrize("name, threshold_ms", [
    ("ghc-unsafe-call", 0), ("ghc-unsafe-call", 10), ("ghc-safe-call", 1), ("go-growing-heap", 10),
    ("growing-list", 10), ("short-list", 10), ("pool-waiting", 10), ("parking", 1), ("pause-preempted", 10),
    ("pause-hang", 10), ("frozen-thread", 10), ("quota-reached", 10), ("beside-a-hog", 10),
    ("mutex-held-asleep", 10), ("healthy-postgresql", 1), ("crowded-redis", 10)])
def test_long_waits_and_totals_tell_what_every_switch_does(name, threshold_ms):
    switched, _ = stored(name)
    assert long_waits.rewrite("out.db", threshold_ms * MS)
    totalled = analyze()
    assert codes_found(totalled) == codes_found(switched)
    for ours, theirs in zip(totalled["findings"], switched["findings"]):
        assert ours["stack"] == theirs["stack"] and ours["cost_ns"] == pytest.approx(theirs["cost_ns"], rel=0.2)


@pytest.mark.parametrize("engine, prefix", [("perf", ""), ("bpf", "bpf-")])
@pytest.mark.parametrize("name", incidents.CHECKS)
def test_each_engine_solves_an_incident(name, engine, prefix):
    report, own = stored(prefix + name)
    assert query("SELECT coalesce(engine, 'perf') FROM recording") == [(engine,)]
    incidents.CHECKS[name](report, own)
    assert name != "ghc-unsafe-call" or codes_found(report) == ["straggler.asleep"]


@pytest.mark.parametrize("name", recordings.PLANTED)
def test_a_planted_stall_is_explained(name):
    report, own = stored(name)
    assert scoring.passes(recordings.PLANTED[name][0], report, own)
    assert not [code for code in codes_found(report) if code.startswith("convoy")]


def test_a_holders_system_call_is_that_of_its_stack():
    holder, = stored("bpf-shop-mmap-lock")[0]["findings"][0]["figures"]["holder"]
    doing, = holder["doing"]
    assert doing["syscall"] in (None, *doing["stack"]) and "rebuild_index" in doing["stack"]


def test_a_safe_foreign_call_does_not_hold_up_the_collector():
    test_attribution.check_safe_calls(*stored("ghc-safe-call"))


def test_a_pool_that_waits_has_no_knee():
    assert stored("pool-waiting")[0]["knee"] is None
    assert len(analyze("--only", "load")["load"]["points"]) >= test_knee.SLOTS


@pytest.mark.parametrize("name, looked_at", [
    ("go-steady-heap", {"pauses", "assists", "sweeping", "faults"}), ("short-list", {"locks"}),
    ("pool-waiting", {"locks"}), ("steady-work", {"cpu-waits"}), ("quota-not-reached", {"quotas"})])
def test_a_healthy_twin_has_no_finding(name, looked_at):
    report, _ = stored(name)
    assert codes_found(report) == [] and looked_at <= examined(report)


@pytest.mark.parametrize("name", [name for name in recordings.MAKERS if "healthy-" in name])
def test_a_healthy_server_has_no_finding(name):
    report, client = stored(name)
    server = name.rpartition("-")[2]
    assert client["served_well"] and client["requests"] > SERVERS[server].rate
    assert codes_found(report) == [] and {"cpu-waits", "freezes"} <= examined(report)


def test_a_server_on_a_crowded_host():
    report, client = stored("crowded-redis")
    assert not client["served_well"] and codes_found(report) == ["runqueue"]
    # A request may sit through several waits.
    assert client["longest_ns"] / 10 < report["findings"][0]["figures"]["longest_ns"] < client["longest_ns"]


@pytest.mark.parametrize("name, code, least_mmu", [("beside-a-hog", "runqueue", 0.65),
                                                   ("quota-reached", "throttle", 0.35)])
def test_time_without_a_cpu_agrees_with_the_threads_own(name, code, least_mmu):
    report, threads = stored(name)
    test_off_cpu.runqueue_is_reported(threads)
    assert codes_found(report) == [code] and mmu(report, "effective", 100 * MS) < least_mmu


def test_the_quick_start():
    report, _ = stored("late-thread")
    assert report["pauses"]["count"] == 20 and report["findings"][0]["code"] == "straggler.running"
    assert report["findings"][0]["stack"][0] == "compress_log"


def test_the_last_arrival_is_named():
    pairs = test_stragglers.pair_up(*stored("parking"))
    assert all(late and late["tid"] == call["tid"] and call["function"] in late["stack"]
               for late, call in pairs)


def test_without_root_no_other_thread_is():
    assert test_stragglers.wrong(test_stragglers.pair_up(*stored("parking-without-root"))) == []


def test_a_counted_loop_holds_up_a_safepoint():
    test_jvm.check_counted_loop(stored("jvm-counted-loop")[0])


def test_pause_time_is_divided_as_it_was_spent():
    report, own = stored("pause-shares")
    test_attribution.check_shares(report["pauses"], own, "spinning", 20)
    assert finding(report, "pause")["figures"]["symbols"][0]["symbol"] == "mark"


def test_a_preempted_pause_is_lack_of_cpu():
    report, own = stored("pause-preempted")
    assert report["findings"][0]["kind"] == "runqueue" and "runqueue.pause" in codes_found(report)
    assert report["pauses"]["starved_ns"] > report["pauses"]["total_ns"] / 2


def test_a_pause_that_outlasts_the_recording():
    _, span = stored("pause-hang")
    assert "query_database" in test_pause_hangs.assert_hang_is_found(span, "throughout")


@pytest.mark.parametrize("name, threads", [("frozen-process", 4), ("frozen-thread", 1)])
def test_a_freeze(name, threads):
    report, (least_ns, most_ns) = stored(name)
    assert codes_found(report) == ["frozen"]
    figures = report["findings"][0]["figures"]
    assert (figures["count"], figures["frozen_threads"], figures["threads"]) == (1, threads, 4)
    assert least_ns - 50 * MS < figures["longest_ns"] < most_ns + 50 * MS


def test_a_mutex_whose_holder_sleeps():
    report, truth = stored("mutex-held-asleep")
    convoys.check_convoy("mutex", report, truth)
    assert codes_found(report) == ["convoy.asleep"]
    assert report["findings"][0]["figures"]["wasted_ns"] == pytest.approx(truth["wait_ns"], rel=0.05)
    stallscope("analyze", "out.db", "--fail-if", "convoy>20%", status=3)


def test_a_spin_lock_in_generated_code():
    convoy = stored("dotnet-spin-lock")[0]["convoys"][0]
    assert convoys.is_in(convoy["waiters"][0]["stack"], "UnderSpinLock")
    assert convoys.is_in(convoy["holders"][0]["stack"], "Contention::Update")


@pytest.mark.parametrize("name, function", [("bpf-postgresql-idle-holder", "ProcSleep"),
                                            ("dotnet-spin-lock", "UnderSpinLock")])
def test_a_lock_with_no_address_is_named_after_the_code_that_wants_it(name, function):
    recordings.unpack(name)
    lock, = {graph["lock"] for graph in analyze("--only", "flames")["flames"]["graphs"] if "lock" in graph}
    assert lock.startswith("the lock in ") and function in lock


def test_gos_curve_is_its_own():
    report, theirs = stored("pauses-go")
    assert report["recording"]["runtime"] == "go"
    assert max(test_go_ghc.stw_errors(theirs)) < 0.005 < 1 - theirs[0]


def test_ghcs_count_is_its_own():
    report, collections = stored("pauses-ghc")
    assert (report["recording"]["runtime"], report["pauses"]["count"]) == ("ghc", collections)
    assert causes() == {"generation 0", "generation 1"}


@pytest.mark.parametrize("name, runtime, scope", [
    ("jvm", "jvm", "process"), ("dotnet", "dotnet", "process"), ("node", "v8", "thread"),
    ("cpython", "cpython", "process")])
def test_pauses_are_the_runtimes_own(name, runtime, scope):
    report, own = stored(f"pauses-{name}")
    rows = pause_rows(scope)
    assert_agrees([row for row in rows if row[0] >= own.get("since_ns", 0)], own["count"], own["total_ns"])
    assert (report["recording"]["runtime"], report["pauses"]["evidence"]) == (runtime, "exact")
    assert report["pauses"]["total_ns"] == sum(end - start for start, end in rows)


def test_erlang_has_no_pauses_but_collects():
    report, _ = stored("pauses-erlang")
    assert report["pauses"] is None and report["stalls"]["local-gc"]["total_ns"] > 0
    assert "beam_load:make_garbage/2" in hot_symbols(report)
