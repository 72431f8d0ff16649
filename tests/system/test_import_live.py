"""`import` of logs made on the spot, against what the same tools say of the same run."""
import glob
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import MS, analyze, build_c, need, query, stallscope, variants
from results import curve, warnings
from toolchains import GO, build_ghc, build_go, java_command

JAVAS = sorted({os.path.realpath(path) for path in glob.glob("/usr/lib/jvm/*/bin/java")})


def run_java(java, log, *options, duration_ms=600):
    command = java_command("Safepoints.java", "-Xmx64m", f"-Xlog:{log}", *options)
    result = subprocess.run([java, *command[1:], "churn", str(duration_ms)], capture_output=True, text=True)
    if "not supported" in result.stdout + result.stderr:
        pytest.skip(f"{java} lacks {options[0]}")
    assert result.returncode == 7, result.stderr
    return Path("gc.log").read_text()


@pytest.mark.full
@pytest.mark.parametrize("java", JAVAS)
def test_zgc_mmu_matches_its_own(java):
    log = run_java(java, "gc*:file=gc.log:uptimenanos,level,tags", "-XX:+UseZGC", duration_ms=1500)
    last = list(re.finditer(r"MMU: (.*)\n", log))[-1]
    Path("gc.log").write_text(log[:last.end()])
    theirs = dict(re.findall(r"(\d+ms)/([\d.]+)%", last[1]))
    points = curve(analyze("--windows", ",".join(theirs), file="gc.log"), "stw")["points"]
    assert len(theirs) == 6
    assert [100 * point["mmu"] for point in points] == pytest.approx(list(map(float, theirs.values())), abs=0.2)


@pytest.mark.parametrize("java", JAVAS)
@variants("collector", ["G1", "Z", "Parallel", "Serial", "Shenandoah"])
def test_jvm_pauses_are_its_safepoints(java, collector):
    log = run_java(java, "gc*,safepoint:file=gc.log", f"-XX:+Use{collector}GC")
    totals = [int(ns) for ns in re.findall(r"Total: (\d+) ns", log)]
    document = analyze(file="gc.log")
    assert warnings(document) == "" and len(totals) > 2
    assert (document["pauses"]["count"], document["pauses"]["total_ns"]) == (len(totals), sum(totals))


@pytest.mark.parametrize("version", GO)
def test_gctrace_of_a_real_run(version):
    log = subprocess.run([build_go("go_collect.go", version), "churn", "300"], text=True, check=True,
                         capture_output=True, env={**os.environ, "GODEBUG": "gctrace=1"}).stderr
    phases = re.findall(r"([\d.]+)\+[\d.]+\+([\d.]+) ms clock", log)
    found = analyze(file="-", input=log)["pauses"]
    assert found["count"] == 2 * len(phases) > 0
    assert found["total_ns"] == pytest.approx(sum(float(a) + float(b) for a, b in phases) * MS)


@pytest.mark.full
@pytest.mark.parametrize("flags", [["-N2"], ["-N2", "-qg"]])
def test_eventlog_agrees_with_the_runtimes_statistics(flags):
    program = build_ghc("GhcCollect.hs", "-threaded", "-eventlog")
    subprocess.run([program, "+RTS", *flags, "-l", "-olrun.eventlog", "-tstats", "--machine-readable"],
                   check=True, stdout=subprocess.DEVNULL)
    statistics = dict(re.findall(r'\("(\w+)", "([^"]*)"\)', Path("stats").read_text()))
    stallscope("import", "run.eventlog", "-o", "out.db")
    count, work_ns, synced = query("SELECT count(*), sum(end_ns - coalesce(sync_end_ns, start_ns)),"
                                   " count(sync_end_ns) FROM pause")[0]
    assert count == int(statistics["num_GCs"]) == synced
    assert work_ns == pytest.approx(float(statistics["GC_wall_seconds"]) * 1e9, rel=0.01)
    assert analyze()["recording"]["processors"] == 2


def perf(*arguments):
    return subprocess.run([need("perf"), *arguments], check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("options", [[], ["-g"]])
def test_shares_match_perf_report(options):
    perf("record", "-q", "-N", "-o", "perf.data", "-F", "999", *options, "--",
         build_c("stack_shapes.c"), "400", "split")
    report = perf("report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none", "--sort", "symbol")
    theirs = [(name, float(share)) for share, name in re.findall(r"([\d.]+)%\s+\[.\] (\S+)", report)][:3]
    hot = analyze(file="-", input=perf("script", "-i", "perf.data"))["hot"][:3]
    assert [entry["symbol"] for entry in hot] == [name for name, _ in theirs] == ["half", "three_tenths", "fifth"]
    assert [100 * entry["self_share"] for entry in hot] == pytest.approx([share for _, share in theirs], abs=0.011)


@pytest.mark.full
@pytest.mark.root
def test_switch_events_give_time_asleep():
    perf("record", "-q", "-N", "-o", "perf.data", "-g", "-e", "sched:sched_switch", "--switch-events", "--", "sleep", "0.3")
    dump = perf("script", "-i", "perf.data", "--show-switch-events")
    document = analyze(file="-", input=dump)
    # If the program must first be read from disk, that wait is listed before the idle one.
    longest = max(document["waits"], key=lambda wait: wait["ns"])
    assert longest["ns"] >= 290 * MS and "nanosleep" in longest["stack"][0], dump
    assert warnings(document) == ""
