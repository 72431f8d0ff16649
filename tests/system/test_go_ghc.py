"""Go and GHC with no flags, against each runtime's own account of its pauses."""
import ast
import os
import re
import shutil
import statistics
import subprocess

import pytest
from harness import MS, ORDINARY_USER, US, analyze, json_lines, need, query, record, variants
from noted import told
from probing import causes, pause_evidence, pause_rows
from results import curve
from toolchains import GO, build_ghc, build_go, go_mmu, go_root

pytestmark = pytest.mark.root

WINDOWS_MS = [50, 100, 500]
STRIPPED = ("-ldflags", "-s -w")
both_go = pytest.mark.parametrize("version", GO)


def go_collect(version, *flags):
    return build_go("go_collect.go", version, *flags)


def go_environment(**more):
    return {**os.environ, **more}


def error_ns(ours_ns, logged_ms):
    """gctrace cuts a figure off after its last digit, so 1.2 ms means anything up to 1.3."""
    least_ns, step_ns = float(logged_ms) * MS, MS / 10 ** len(logged_ms.partition(".")[2])
    return max(least_ns - ours_ns, ours_ns - (least_ns + (step_ns if least_ns else US)), 0)


@pytest.mark.full
@both_go
def test_gofmt_against_gctrace(version):
    gofmt = need(go_root(version) / "bin" / "gofmt")
    result = record("--", gofmt, "-l", go_root(version) / "src" / "net" / "http",
                    env=go_environment(GODEBUG="gctrace=1"), status=None)
    cycles = re.findall(r"^gc \d+ .*?: ([\d.]+)\+[\d.]+\+([\d.]+) ms clock", result.stderr, re.M)
    logged = [ms for cycle in cycles for ms in cycle]
    found = [end - start for start, end in pause_rows()]
    assert len(logged) >= 10 and abs(len(found) - len(logged)) <= 2
    median_ns = statistics.median(error_ns(ours, theirs) for ours, theirs in zip(found, logged))
    print(f"{len(found)} pauses, {len(logged)} logged, median error {median_ns / US:.1f} us")
    assert median_ns < 50 * US and pause_evidence() == {"exact"}
    assert causes() - {None} == {"GC sweep termination", "GC mark termination"}
    report = analyze()
    assert report["recording"]["runtime"] == "go"
    assert any(entry["symbol"].startswith("go/printer.") for entry in report["hot"])


def stw_errors(theirs):
    """How far the stw curve of out.db is from Go's own, at each window."""
    # Starting the trace stops the world too, which Go's curve leaves out.
    (from_ns,), = query("SELECT min(pause.start_ns) - recording.start_ns FROM pause, recording "
                        "WHERE cause LIKE 'GC %'")
    points = curve(analyze("--windows", ",".join(f"{ms}ms" for ms in WINDOWS_MS),
                           "--from", f"{from_ns}ns"), "stw")["points"]
    return [abs(point["mmu"] - own) for point, own in zip(points, theirs, strict=True)]


@both_go
@pytest.mark.full
def test_stw_curve_in_the_median_of_five_runs(version):
    errors, dips = [], []
    for _ in range(5):
        record("--", go_collect(version), "churn", 900, "go.trace")
        theirs = go_mmu(version, "go.trace", "stw", WINDOWS_MS)
        errors.append(stw_errors(theirs))
        dips.append(1 - theirs[0])
    medians = [statistics.median(column) for column in zip(*errors)]
    print(medians, dips)
    # On a fast machine, a curve with no dip at all would be within the first bound.
    assert max(medians) < min(0.005, statistics.median(dips) / 2)


@pytest.mark.full
def test_two_go_programs_get_a_curve_each():
    programs = [go_collect("debian", *STRIPPED), go_collect("current", *STRIPPED)]
    result = record("--", "sh", "-c", f"{programs[0]} stops 200 & {programs[1]} stops 300; wait")
    processes = [p for p in analyze()["recording"]["processes"] if p["runtime"] == "go"]
    reports = [analyze("--pid", process["pid"]) for process in processes]
    assert all(curve(report, "stw")["points"][0]["mmu"] < 1 for report in reports)
    # Two for each collection, and one to read the count.
    assert (sorted(report["pauses"]["count"] for report in reports) ==
            sorted(2 * line["collections"] + 1 for line in json_lines(result.stdout)))


@pytest.mark.timed
@pytest.mark.parametrize("version, flags", [
    ("current", STRIPPED),
    *(pytest.param(version, (*STRIPPED, "-buildmode=pie"), marks=pytest.mark.full) for version in GO)])
def test_attached_go_program(spawn, version, flags):
    target = spawn(go_collect(version, *flags), "stops", 60_000, env=go_environment(GOMAXPROCS="3"))
    record("-p", target.pid, "--duration", "400ms")
    report = analyze()
    assert (report["recording"]["runtime"], report["recording"]["processors"]) == ("go", 3)
    assert report["pauses"]["count"] > 4 and target.poll() is None
    assert causes() == {"GC sweep termination", "GC mark termination"}


@both_go
def test_go_survives_probes_on_a_growing_stack(version):
    """A return probe would kill it as its stack moved. Each call also sleeps, and may change threads."""
    result = record("--runtime", "go", "--pause", "main.descend", "--",
                    go_collect(version, *STRIPPED), "descend", 20)
    own = [line["ns"] for line in json_lines(result.stdout) if "ns" in line]
    found = [ns for ns, in query("SELECT duration_ns FROM pauses WHERE cause IS NULL ORDER BY start_ns")]
    assert len(found) == len(own) == 20
    assert all(2 * MS <= ours <= theirs for ours, theirs in zip(found, own))


@pytest.mark.timed
@variants("version, flags", [("debian", ()), ("current", STRIPPED)])
def test_go_stalls_and_processors(version, flags):
    record("--budget", "off", "--", go_collect(version, *flags), "churn", 500,
           env=go_environment(GOMAXPROCS="4"))
    report = analyze()
    assert report["recording"]["processors"] == 4
    assert {"assist", "background"} <= {kind for kind, in query("SELECT kind FROM stall")}
    assert report["stalls"]["assist"]["sites"][0]["symbol"] == "main.plant"
    assert set(query("SELECT source, evidence FROM coverage WHERE source IN "
                     "('assist', 'background', 'sweep')")) == {
        ("assist", "exact"), ("background", "exact"),
        ("assist", "sampled"), ("background", "sampled"), ("sweep", "sampled")}


@pytest.mark.full
def test_go_without_root_has_unknown_pauses():
    record("--", go_collect("debian", *STRIPPED), "churn", 300, env=go_environment(GOMAXPROCS="3"),
           **ORDINARY_USER)
    report = analyze()
    assert report["pauses"] is None and "sudo" in told("pauses.no-probes")
    assert report["recording"]["processors"] == 3
    assert report["stalls"]["background"]["evidence"] == "sampled"


def run_ghc(program, *flags, **options):
    """Returns the RTS's own count of collections."""
    result = record("--budget", "off", "--", program, "+RTS", "-t", "--machine-readable", *flags,
                    **options)
    table = re.search(r'\[\("bytes allocated".*?\]', result.stderr, re.S).group()
    return int(dict(ast.literal_eval(table))["num_GCs"])


@pytest.mark.timed
@variants("built, flags", [(["-threaded"], ["-N2"]), (["-threaded"], ["-N3", "-qg"]), ([], [])])
def test_ghc_count_equals_the_rts(built, flags):
    collections = run_ghc(build_ghc("GhcCollect.hs", *built), *flags)
    report = analyze()
    assert report["recording"]["runtime"] == "ghc"
    assert report["pauses"]["count"] == collections > 20
    assert causes() == {"generation 0", "generation 1"}
    if flags:
        assert report["recording"]["processors"] == int(flags[0][2:])
        assert all(pause["sync_ns"] is not None for pause in report["pauses"]["list"])
        assert query("SELECT 1 FROM samples WHERE event = 'stop'")


def test_stripped_ghc_is_unknown_and_says_why():
    program = shutil.copy(build_ghc("GhcCollect.hs", "-threaded"), "./stripped")
    subprocess.run([need("strip"), program], check=True)
    run_ghc(program)
    report = analyze()
    assert (report["recording"]["runtime"], report["pauses"]) == ("ghc", None)
    assert "do not strip" in told("pauses.nothing-to-probe")


@pytest.mark.full
def test_ghc_without_root_is_sampled():
    run_ghc(build_ghc("GhcCollect.hs", "-threaded"), **ORDINARY_USER)
    assert analyze()["pauses"]["evidence"] == "sampled"
