"""The JVM with no flags, against its own log of safepoints."""
import re
import signal
from pathlib import Path

import pytest
from harness import ORDINARY_USER, analyze, build_c, need, query, record, variants, wait_until
from noted import notes
from probing import (assert_agrees, causes, pause_rows, perf_map, release_to_end, run_workload,
                     start_waiting)
from results import finding, hot_symbols
from toolchains import java_command

pytestmark = pytest.mark.root

LOG = "-Xlog:safepoint:file=safepoints.log:timenanos"


def java(*options):
    return java_command("Safepoints.java", "-Xmx128m", *options)


def logged_safepoints():
    """The (operation, length_ns) of those that ended while pauses were covered."""
    (start_ns, end_ns), = query(
        "SELECT coverage.start_ns, coalesce(coverage.end_ns, recording.end_ns) "
        "FROM coverage, recording WHERE source = 'pauses'")
    lines = re.findall(r'\[(\d+)ns\] Safepoint "(\w+)".* Total: (\d+) ns',
                       Path("safepoints.log").read_text())
    return [(name, int(ns)) for at_ns, name, ns in lines if start_ns <= int(at_ns) <= end_ns]


def has_java_names():
    return any("Safepoints.churn" in symbol for symbol in hot_symbols(analyze()))


@pytest.mark.timed
@variants("collector, how", [
    ("G1", "launched"), ("Serial", "attached"), ("G1", "attached"), ("Serial", "launched"),
    ("Parallel", "launched"), ("Parallel", "attached"), ("Z", "launched"), ("Z", "attached")])
def test_safepoints_agree_with_the_log(spawn, collector, how):
    run_workload(spawn, how, [*java(LOG, f"-XX:+Use{collector}GC"), "churn", 1000])
    logged = logged_safepoints()
    assert_agrees(pause_rows(), len(logged), sum(ns for _, ns in logged))
    assert {name for name, _ in logged} - {"Cleanup"} <= causes()
    report = analyze()
    assert report["recording"]["runtime"] == "jvm"
    assert all(pause["sync_ns"] is not None for pause in report["pauses"]["list"])
    assert has_java_names() and not notes("asked")
    assert not perf_map(report["recording"]["pid"]).exists()


@pytest.mark.full
def test_thread_in_a_counted_loop_is_the_straggler():
    record("--", *java("-XX:+UseSerialGC"), "late", 1500, status=7)
    check_counted_loop(analyze())


def check_counted_loop(report):
    assert "Safepoints.longCountedLoop" in finding(report, "straggler.running")["stack"][0]
    (looper,), = query("SELECT tid FROM thread WHERE name = 'looper'")
    straggler = report["pauses"]["list"][0]["straggler"]
    assert straggler["tid"] == looper and "Safepoints.longCountedLoop" in straggler["stack"][0]


@pytest.mark.full
@pytest.mark.parametrize("flags", [["-Xrs", "-XX:+DisableAttachMechanism", "-XX:-UsePerfData"], ["-Xint"],
                                   ["-XX:+PreserveFramePointer"], ["-XX:-TieredCompilation"]], ids=" ".join)
def test_it_is_named_without_being_asked(flags):
    """The signal with which jcmd attaches would kill the first."""
    assert record("--no-ask", "--", *java(*flags), "churn", 1000, status=7).stdout == "done\n"
    assert has_java_names() and pause_rows()


@pytest.mark.full
def test_jvm_that_is_still_starting_is_left_alone(spawn):
    target = spawn(*java(), "churn", 500)
    wait_until(lambda: "libjvm.so" in Path(f"/proc/{target.pid}/maps").read_text(), "libjvm.so")
    target.send_signal(signal.SIGSTOP)
    record("-p", target.pid, "--duration", "300ms")
    target.send_signal(signal.SIGCONT)
    assert (target.stdout.read(), target.wait()) == ("done\n", 7)


def test_program_that_hosts_a_jvm_and_takes_sigquit_is_unharmed(spawn):
    library = Path(need("java")).resolve().parents[1] / "lib" / "server" / "libjvm.so"
    target = start_waiting(spawn, build_c("jvm_host.c", "-ldl"), library)
    record("-p", target.pid, "--duration", "200ms")
    assert target.poll() is None
    assert (release_to_end(target), target.returncode) == ("", 7)


@pytest.mark.full
def test_jvm_of_another_user_is_named(spawn):
    run_workload(spawn, "attached", [*java(), "churn", 400], **ORDINARY_USER)
    assert has_java_names()
