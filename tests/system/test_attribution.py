"""Live programs with a planted cause, and healthy twins: what `analyze` blames and spares."""
import json
import os
import statistics

import pytest
import noise
from harness import (MS, ONE_CPU, ORDINARY_USER, PARANOIA, WORKLOADS, analyze, build_c, json_lines,
                     need, query, record, variants)
from results import codes_found, curve, examined, finding, unexamined
from toolchains import GO, build_ghc, build_go, go_mmu

both_go = pytest.mark.parametrize("version", GO)
TWO_PROCESSORS = {**os.environ, "GOMAXPROCS": "2"}
CALLS = {"query_database": "asleep", "hash_password": "running"}


def findings(report, kind):
    return [one for one in report["findings"] if one["kind"] == kind]


def record_ghc(safety, flags, prefix=(), **options):
    program = build_ghc("GhcStraggler.hs", "-threaded", "-optl", build_c("ghc_straggler.c", "-c"))
    result = record("--", *prefix, program, safety, 10, "+RTS", *flags.split(), **options)
    return json_lines(result.stdout)


def overlap_ns(one, other):
    return min(one["end_ns"], other["end_ns"]) - max(one["start_ns"], other["start_ns"])


def held_pauses(report, calls):
    return [(pause, call) for pause in report["pauses"]["list"] for call in calls
            if overlap_ns(pause, call) >= 20 * MS]


def is_starved(call):
    """On a busy machine a call that computes may be runnable for longer than it runs."""
    return (CALLS[call["function"]] == "running" and
            call["cpu_ns"] < 0.7 * (call["end_ns"] - call["start_ns"]))


def names_the_call(straggler, call):
    if not straggler or straggler["tid"] != call["tid"]:
        return False
    if is_starved(call) and straggler["state"] == "runnable":
        return True
    return (straggler["state"] == CALLS[call["function"]] and
            call["function"] in (straggler["stack"] or []))


def check_unsafe_calls(report, calls):
    """The late thread leads, and costs what its calls held up by their own log."""
    held = held_pauses(report, calls)
    named = [names_the_call(pause["straggler"], call) for pause, call in held]
    assert len(named) >= 5 and sum(named) >= int(0.95 * len(named))
    fed = [(pause, call) for pause, call in held if not is_starved(call)]
    late = report["findings"][0]
    assert late["code"] == "straggler.asleep"
    assert late["cost_ns"] >= 0.9 * sum(overlap_ns(pause, call) for pause, call in fed)
    assert "query_database" in late["stack"] and "import it as safe" in late["advice"]
    blamed = {name for culprit in late["figures"]["culprits"] for name in culprit["stack"]}
    assert not blamed & {"sched_yield", "waitForGcThreads"}


def check_safe_calls(report, calls):
    assert len(calls) == 20 and report["pauses"]["count"] > 20
    assert not [name for name in CALLS if name in json.dumps(report["findings"])]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.speed
@pytest.mark.parametrize("flags", ["-N2", "-N2 -qg", "-N4", "-N4 -qg"])
def test_an_unsafe_foreign_call_is_the_straggler(flags):
    calls = record_ghc("unsafe", flags)
    check_unsafe_calls(analyze(), calls)


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("flags", ["-N2", "-N4", "-N2 -qg", "-N4 -qg"])
def test_a_safe_foreign_call_is_not_blamed(flags):
    calls = record_ghc("safe", flags)
    check_safe_calls(analyze(), calls)


def check_shares(pauses, own, mode, count):
    assert pauses["count"] == count
    assert sum(symbol["self_ns"] for symbol in pauses["symbols"]) == pauses["total_ns"]
    totals = {symbol["symbol"]: symbol["total_ns"] for symbol in pauses["symbols"]}
    share = totals["mark"] / (totals["mark"] + totals["compact"])
    print(f"mark {totals['mark'] / pauses['total_ns']:.3f}, "
          f"compact {totals['compact'] / pauses['total_ns']:.3f}")
    # Preemption skews the workload's own figures, and not a pool's.
    expected = own["mark_ns"] / (own["mark_ns"] + own["compact_ns"]) if count < 5000 else 0.7
    assert share == pytest.approx(expected, abs=0.05)
    worked = (totals["mark"] + totals["compact"]) / pauses["total_ns"]
    assert worked > (own["mark_ns"] + own["compact_ns"]) / pauses["total_ns"] - 0.1
    if mode == "spinning":
        assert pauses["spin_ns"] > 50 * MS


def record_pauses(*arguments, prefix=()):
    # At the default rate a second of pauses has 1,000 samples, and chance moves a share 1.5 points.
    result = record("-F", 2000, "--budget", "off", "--pause", "collect", "--", *prefix,
                    build_c("pause_shares.c"), *arguments)
    return json_lines(result.stdout)[0]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("mode, count, pause_us", [
    ("alone", 20, 30_000), ("spinning", 20, 30_000), ("delegated", 20, 30_000),
    pytest.param("alone", 5000, 200, marks=pytest.mark.speed),
    pytest.param("alone", 5000, 480, marks=pytest.mark.speed, id="as-long-as-a-period")])
def test_pause_time_is_divided_as_it_was_spent(mode, count, pause_us):
    own = record_pauses(mode, count, pause_us)
    check_shares(analyze()["pauses"], own, mode, count)


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("collector", ["G1", "Serial", "Parallel"])
def test_a_jvms_pauses_are_not_charged_to_what_ran_meanwhile(collector):
    """The Java compiler, in a small nursery, collects often while its own code is being compiled."""
    record("--budget", "off", "--", need("java"), f"-XX:+Use{collector}GC", "-Xmn2m",
           "-m", "jdk.compiler/com.sun.tools.javac.Main", "-d", ".",
           *WORKLOADS.glob("*.java"))
    (meanwhile,), = query("SELECT count(*) FROM samples WHERE thread LIKE 'C_ Compiler%' AND "
                          "event = 'cpu-clock' AND EXISTS (SELECT 1 FROM pause "
                          "WHERE time_ns BETWEEN start_ns AND end_ns)")
    pauses = analyze()["pauses"]
    totals = {symbol["symbol"]: symbol["total_ns"] / pauses["total_ns"]
              for symbol in pauses["symbols"]}
    print(meanwhile, {name: round(share, 3) for name, share in totals.items()
                      if name.endswith(("::run", "thread_main_inner", "_loop")) or "javac" in name})
    assert meanwhile >= 5
    assert totals.get("CompileBroker::compiler_thread_loop", 0) < 0.01
    assert not [name for name in totals if "com.sun.tools" in name or name == "Interpreter"]


@pytest.mark.full
@pytest.mark.root
def test_a_pause_prolonged_by_preemption_is_lack_of_cpu(spawn):
    for _ in range(3):
        spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
    record_pauses("alone", 10, 40_000, prefix=ONE_CPU)
    report = analyze()
    assert report["pauses"]["starved_ns"] > report["pauses"]["total_ns"] / 2
    assert report["findings"][0]["kind"] == "runqueue" and "runqueue.pause" in codes_found(report)


@pytest.mark.full
@pytest.mark.root
@pytest.mark.speed
def test_a_preempted_straggler_is_lack_of_cpu(spawn):
    for _ in range(4):
        spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
    # With so little CPU, only a small nursery fills up during most calls.
    record_ghc("unsafe", "-N2 -A32k", prefix=ONE_CPU)
    report = analyze()
    states = [pause["straggler"]["state"] for pause in report["pauses"]["list"]
              if pause["straggler"] and "hash_password" in (pause["straggler"]["stack"] or [])]
    assert len(states) >= 3 and set(states) == {"runnable"}
    assert "straggler.runnable" in codes_found(report)
    assert "hash_password" not in json.dumps(findings(report, "straggler"))


@pytest.mark.root
def test_an_ordinary_user_is_told_why_gos_pauses_are_unknown():
    record("--", build_go("go_grow.go"), "steady", 50, **ORDINARY_USER)
    gap, = (gap for gap in analyze()["recording"]["unexamined"] if gap["code"].startswith("pauses"))
    assert gap["code"] == "pauses.limit" and "need root" in gap["why"]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.speed
@both_go
@pytest.mark.parametrize("runs", [1, 5])
def test_assists_and_background_work_against_gos_own_curve(version, runs):
    windows_ms, errors = [50, 100, 200, 500], []
    for _ in range(runs):
        record("--budget", "off", "--", build_go("go_churn.go", version), 1000, "go.trace",
               env=TWO_PROCESSORS)
        # Go's curve begins with its trace. Go 1.19 gives no cause for the stop that starts it.
        (start_ns,), = query("SELECT start_ns FROM recording")
        (first_ns,), = query("SELECT min(end_ns) FROM pause "
                             "WHERE cause IS NULL OR cause = 'start trace'")
        report = analyze("--include", "stw,assist,background", "--from", f"{first_ns - start_ns}ns",
                         "--windows", ",".join(f"{ms}ms" for ms in windows_ms))
        ours = curve(report, "custom")["points"]
        theirs = go_mmu(version, "go.trace", "all", windows_ms)
        assert theirs[0] < 0.8
        errors.append([abs(point["mmu"] - own) for point, own in zip(ours, theirs, strict=True)])
    print(errors)
    assert all(statistics.median(column) < 0.05 for column in zip(*errors))


@pytest.mark.full
@pytest.mark.root
@both_go
def test_a_growing_heap_is_charged_to_the_allocation(version):
    # At the rates to which the budget may fall, a sampled curve has no window of 50 ms. At the
    # default GOGC, allocations sweep for only a few sample periods, and at times no sample sees it.
    record("-F", 999, "--", build_go("go_grow.go", version), "growing", 600,
           env={**TWO_PROCESSORS, "GOGC": "20"})
    report = analyze()
    for kind in "sweep", "fault":
        assert report["stalls"][kind]["sites"][0]["symbol"] == "main.remember"
    # The collector's work outside pauses takes a good part of a thread's worst 50 ms.
    outside = analyze("--include", "assist,sweep", "--per-thread", "--windows", "50ms")
    assert curve(outside, "custom")["points"][0]["mmu"] < 0.9
    assert finding(report, "fault")["figures"]["site"] == "main.remember"


@pytest.mark.full
@pytest.mark.root
@both_go
def test_a_steady_heap_is_healthy(version):
    record("--", build_go("go_grow.go", version), "steady", 400, env=TWO_PROCESSORS)
    report = analyze()
    assert report["findings"] == []
    assert {"pauses", "assists", "sweeping", "faults"} <= examined(report)


@pytest.mark.timed
@pytest.mark.parametrize("user", [{}, ORDINARY_USER], ids=["as-is", "ordinary"])
@variants("work", [["burn", 500], ["nap", 300, 20, 1500]], ids=["busy", "napping"])
def test_a_healthy_program_with_no_pauses(work, user):
    program, steal = build_c("off_cpu.c"), noise.Steal()
    record("--", program, *work, **user)
    report = analyze()
    assert report["pauses"] is None
    assert [curve["name"] for curve in report["mmu"]["curves"] if curve["name"] != "service"] == ["effective"]
    assert not report["spikes"]
    assert "use_cpu" in [entry["symbol"] for entry in report["hot"]]
    assert "pauses.no-source" in unexamined(report) and "cpu-waits" in examined(report)
    sees_kernel = PARANOIA < 2 or (os.geteuid() == 0 and not user)
    assert ("faults" in examined(report)) == ("fault" in report["stalls"]) == sees_kernel
    assert ("faults.no-kernel-samples" in unexamined(report)) != sees_kernel
    steal.skip_if_over(0.1)
    assert report["findings"] == []
