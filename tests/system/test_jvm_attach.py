"""A JVM gets SIGQUIT only if it will answer, and no file of ours stays behind."""
import ctypes
import os
import signal
import time
from pathlib import Path

import pytest
from harness import ORDINARY_USER, analyze, record, start_recording, variants, wait_until
from noted import notes, told
from probing import perf_map, read_until_ready, release, release_to_end, start_waiting, stop
from results import hot_symbols
from test_frozen import by_debugger, by_signal, by_v1, by_v2, threads_of
from toolchains import java_command

pytestmark = pytest.mark.root

PTRACE_DETACH, PTRACE_SEIZE = 17, 0x4206


def start_jvm(spawn, *arguments, version=None, **options):
    command = java_command("Safepoints.java", "-Xmx128m", "-XX:+UseSerialGC", version=version)
    return start_waiting(spawn, *command, *(arguments or ["churn", 1]), **options)


def trigger(target):
    return Path(f"/tmp/.attach_pid{target.pid}")


def has_listener(target):
    return any(Path(f"/proc/{target.pid}/task/{tid}/comm").read_text() == "Attach Listener\n"
               for tid in threads_of(target.pid))


def assert_ends_well(target):
    release(target)
    assert read_until_ready(target) == ""
    assert (release_to_end(target), target.returncode) == ("done\n", 7)
    assert not trigger(target).exists()


def assert_not_asked(target, why):
    assert not notes("asked") and why in told("names.java")
    assert not trigger(target).exists()


@variants("hold", [by_signal, by_debugger, by_v1, by_v2], quick=2)
def test_stopped_jvm_is_not_signalled(spawn, hold):
    target = start_jvm(spawn)
    with hold(target.pid):
        record("-p", target.pid, "--duration", "200ms")
        assert_not_asked(target, "stopped or frozen")
    assert not has_listener(target)
    assert_ends_well(target)


@pytest.mark.full
def test_stopped_jvm_is_asked_once_it_runs_and_not_when_stopped_again(spawn):
    target = start_jvm(spawn, "churn", 700)
    with by_signal(target.pid):
        recorder = start_recording(spawn, "-p", target.pid)
        time.sleep(0.2)
    release(target)
    assert read_until_ready(target) == ""
    asked_ns = time.time_ns()
    wait_until(lambda: perf_map(target.pid).exists() and
               perf_map(target.pid).stat().st_mtime_ns > asked_ns, "another map")
    time.sleep(0.05)
    with by_signal(target.pid):
        stop(recorder)
    assert (release_to_end(target), target.returncode) == ("done\n", 7)
    assert any("Safepoints.churn" in symbol for symbol in hot_symbols(analyze()))
    assert not trigger(target).exists() and not perf_map(target.pid).exists()


@pytest.mark.timed
def test_jvm_that_hangs_in_a_safepoint_is_not_signalled(spawn):
    target = start_jvm(spawn, "late", 60_000)
    release(target)

    def threads(name):
        return [tid for tid in threads_of(target.pid)
                if Path(f"/proc/{target.pid}/task/{tid}/comm").read_text() == name + "\n"]

    wait_until(lambda: threads("looper"), "the loop")
    time.sleep(0.5)
    with by_debugger(target.pid, threads("looper")):
        time.sleep(0.3)
        record("-p", target.pid, "--duration", "200ms")
        assert_not_asked(target, "one safepoint")


def test_jvm_that_is_too_old_is_not_signalled(spawn):
    target = start_jvm(spawn, version=11)
    record("-p", target.pid, "--duration", "200ms")
    assert_not_asked(target, "OpenJDK 16")
    assert not has_listener(target)
    assert_ends_well(target)


def test_jvm_at_its_users_limit_on_threads_lives(spawn):
    """A JVM that cannot start its listener exits."""
    target = start_jvm(spawn, **ORDINARY_USER)
    spawn("prlimit", "-p", target.pid, f"--nproc={len(threads_of(target.pid))}:", **ORDINARY_USER).wait()
    record("-p", target.pid, "--duration", "200ms")
    assert target.poll() is None
    assert_not_asked(target, "limit on threads")


def test_jvm_at_its_cgroups_limit_on_threads_lives(spawn):
    roots = [root for root in [Path("/sys/fs/cgroup/pids"), Path("/sys/fs/cgroup")]
             if os.access(root / "cgroup.procs", os.W_OK)]
    if not roots:
        pytest.skip("no cgroup can be made here")
    target = start_jvm(spawn)
    cgroup = roots[0] / f"stallscope-test-{os.getpid()}"
    cgroup.mkdir()
    try:
        if not (cgroup / "pids.max").exists():
            pytest.skip("cgroups here have no pids controller")
        (cgroup / "cgroup.procs").write_text(str(target.pid))
        (cgroup / "pids.max").write_text((cgroup / "pids.current").read_text())
        record("-p", target.pid, "--duration", "200ms")
        assert target.poll() is None
        assert_not_asked(target, "limit on threads")
    finally:
        target.kill()
        target.wait()
        cgroup.rmdir()


def test_jvm_that_cannot_write_its_map_is_not_asked(spawn):
    """It would warn of that on its stdout."""
    target = start_jvm(spawn, **ORDINARY_USER)
    perf_map(target.pid).touch(0o644)
    try:
        record("-p", target.pid, "--duration", "200ms")
    finally:
        perf_map(target.pid).unlink()
    assert_ends_well(target)
    assert_not_asked(target, "may not write")


@pytest.mark.parametrize("ending, jvm_lives", [
    (signal.SIGKILL, True), (signal.SIGTERM, True), (signal.SIGKILL, False)])
def test_file_stays_until_the_signal_is_taken_and_no_longer(spawn, ending, jvm_lives):
    """A debugger catches the signal, and passes it on when the recorder has gone."""
    target = start_jvm(spawn)
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, target.pid, None, None) == 0
    recorder = start_recording(spawn, "-p", target.pid)
    assert os.WSTOPSIG(os.waitpid(target.pid, 0)[1]) == signal.SIGQUIT
    recorder.send_signal(ending)
    recorder.communicate(timeout=60)
    assert trigger(target).exists()
    if jvm_lives:
        assert ptrace(PTRACE_DETACH, target.pid, None, ctypes.c_long(signal.SIGQUIT)) == 0
    else:
        target.kill()
    wait_until(lambda: not trigger(target).exists(), "the file to go", timeout_s=5)
    if jvm_lives:
        assert_ends_well(target)
