"""Stalls that a runtime's usual pauses leave out are seen, or are unknown."""
import fnmatch
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import (CONDA, MS, S, US, WORKLOADS, analyze, json_lines, need, query, record,
                     start_recording, wait_until, watched_ms)
from noted import told
from probing import pause_rows, stop
from recorded_stacks import samples
from toolchains import build_ghc, java_command

pytestmark = pytest.mark.root

FREE_THREADED = CONDA / "python-nogil" / "bin" / "python3"


def run_java(version, mode, *options):
    """Returns its log, and the lengths of its stalls."""
    record("--budget", "off", "--", *java_command("Allocators.java", "-Xmx64m", *options,
                                                  version=version),
           mode, watched_ms(800), status=7)
    assert analyze()["stalls"]["local-gc"]["evidence"] == "exact"
    lengths = query("SELECT end_ns - start_ns FROM stall WHERE kind = 'local-gc'")
    return Path("gc.log").read_text(), [ns for ns, in lengths]


@pytest.mark.full
@pytest.mark.parametrize("version, options", [(21, []), (21, ["-XX:+ZGenerational"]), (None, []), (25, [])], ids=str)
def test_zgc_stalls_agree_with_the_log(version, options):
    log, lengths = run_java(version, "relocate", "-XX:+UseZGC", "-XX:+UnlockDiagnosticVMOptions",
                            "-XX:+ZStressRelocateInPlace", "-Xlog:gc:gc.log:timenanos", *options)
    assert "Allocation Stall" in log and "Relocation Stall" in log
    logged = [(int(ns), float(ms) * MS)
              for ns, ms in re.findall(r"\[(\d+)ns\] \w+ocation Stall \(.*\) ([\d.]+)ms", log)]
    # The log leaves out a wait that was over as it began, and the JVM may exit in a worker's. One
    # stall may have two lines: to log it, a thread reads its own name, and that can stall too.
    assert sum(ns > MS for ns in lengths) - 1 <= len(logged)
    spans = query("SELECT start_ns, end_ns FROM stall WHERE kind = 'local-gc'")
    missed = [at for at, _ in logged if not any(start <= at <= end for start, end in spans)]
    assert len(missed) <= 1
    assert sum(lengths) == pytest.approx(sum(ns for _, ns in logged), rel=0.1)
    # The collector's threads hand work to each other, and its two generations take turns.
    assert analyze()["convoys"] == []


JDKS = pytest.mark.parametrize("version", [21, None, 25])


@pytest.mark.full
@JDKS
def test_shenandoah_waits_after_a_failed_allocation(version):
    log, lengths = run_java(version, "outrun", "-XX:+UseShenandoahGC",
                            "-XX:+UnlockExperimentalVMOptions", "-XX:-ShenandoahPacing", "-Xlog:gc:gc.log")
    assert len(lengths) >= log.count("Failed to allocate") > 0


@pytest.mark.full
@JDKS
def test_shenandoah_pacing_agrees_with_the_log(version):
    log, lengths = run_java(version, "outrun", "-XX:+UseShenandoahGC", "-Xlog:gc,gc+stats:gc.log")
    paced_ns = sum(int(us) * US for us in re.findall(r"\] Pacing +(\d+) us", log))
    assert sum(lengths) >= 0.8 * paced_ns > 0


@pytest.mark.full
def test_waits_for_native_code_that_holds_an_array():
    log, lengths = run_java(21, "critical", "-XX:+UseSerialGC", "-Xmn2m",
                            "-Xlog:gc+jni=debug:gc.log")
    assert len(lengths) >= log.count("Allocation failed. Thread stalled") - 1 > 0


@pytest.mark.full
def test_collector_whose_stalls_cannot_be_probed_is_unknown():
    """JDK 11's ZGC waits in a function of another name."""
    record("--", *java_command("Allocators.java", "-Xmx256m", "-XX:+UnlockExperimentalVMOptions",
                               "-XX:+UseZGC", version=11), "outrun", 200, status=7)
    assert query("SELECT 1 FROM coverage WHERE source = 'local-gc'") == []
    assert analyze()["pauses"]["evidence"] == "exact"


@pytest.mark.full
def test_spinning_for_a_monitor_is_waiting_for_a_lock(spawn):
    target = spawn(*java_command("Allocators.java", version=25), "monitor", 60_000)
    recorder = start_recording(spawn, "-p", target.pid)
    wait_until(lambda: query("SELECT 1 FROM symbol WHERE name GLOB '*::spin_enter'"), "spinning")
    stop(recorder)
    rules = [symbol for symbol, in query("SELECT symbol FROM frame_rule WHERE role = 'lock'")]
    stacks = [sample.names for sample in samples()]
    spinning = [stack for stack in stacks if re.search("try_spin|spin_enter", " ".join(stack))]
    assert spinning
    for stack in spinning:
        assert any(fnmatch.filter(stack, rule) for rule in rules), stack


@pytest.mark.full
def test_ghc_non_moving_syncs_are_pauses():
    result = record("--budget", "off", "--", build_ghc("GhcCollect.hs", "-threaded"), "+RTS", "-N2",
                    "--nonmoving-gc", "-s")
    majors, total_s = re.search(r"(\d+) syncs, +([\d.]+)s", result.stderr).groups()
    found = query("SELECT end_ns - start_ns FROM pause WHERE cause = 'non-moving sync' AND sync_end_ns")
    # It gives the count of major collections. Those at its exit have no sync.
    assert 0 < int(majors) - 2 <= len(found) <= int(majors)
    assert sum(ns for ns, in found) == pytest.approx(float(total_s) * S, rel=0.1, abs=5 * MS)
    assert analyze()["pauses"]["evidence"] == "exact"


@pytest.mark.full
def test_free_threaded_python_pauses_only_while_the_world_is_stopped():
    result = record("--", need(FREE_THREADED), WORKLOADS / "python_finalizers.py", status=7)
    own, = json_lines(result.stdout)
    rows = query("SELECT start_ns, sync_end_ns, end_ns, cause FROM pause")

    def causes_in(span):
        return [cause for start, _, end, cause in rows if start < span[1] and end > span[0]]

    assert len(own["finalizers"]) == 6 and not any(map(causes_in, own["finalizers"]))
    assert all(causes_in(span).count("collection") >= 2 for span in own["collections"])
    assert causes_in(own["freeze"]) == [None]
    assert not any(stopped < tick < end for _, stopped, end, _ in rows for tick in own["ticks"])
    report = analyze()
    assert report["pauses"]["evidence"] == "exact"
    assert report["stalls"]["local-gc"]["total_ns"] > 0


def test_stripped_python_is_unknown_and_names_a_build_that_is_not():
    program = shutil.copy(need(FREE_THREADED), "python3")
    subprocess.run([need("strip"), program], check=True)
    record("--", "./python3", "-c", "import gc; gc.collect()",
           env={"PYTHONHOME": str(FREE_THREADED.parents[1])})
    assert analyze()["pauses"] is None and pause_rows() == []
    assert "not -slim or -alpine" in told("pauses.nothing-to-probe")


@pytest.mark.full
def test_runtime_file_that_misses_a_required_pause_gives_none():
    text = "[runtime]\nname = own\n[pause seen]\nfunction = stat_startGC\n" \
           "[pause unseen]\nfunction = no_such_function\nrequired-by = "
    for symbol, is_known in [("stat_endGC", False), ("no_such_symbol", True)]:
        Path("own.runtime").write_text(text + symbol)
        record("--runtime", "own.runtime", "--", build_ghc("GhcCollect.hs", "-threaded"))
        assert (analyze()["pauses"] is not None) == is_known
