"""A runtime's output and exit status are the same with the recorder, without it, and if it dies."""
import subprocess
import time

import pytest
from harness import MS, WORKLOADS, need, query, recorded_ns, start_recording, variants, wait_until
from probing import (defined_uprobes, perf_map, read_until_ready, release, release_to_end,
                     start_waiting)
from toolchains import dotnet_command, erlang_command, java_command

pytestmark = pytest.mark.root

COMMANDS = {
    "jvm": lambda: [*java_command("Safepoints.java", "-Xmx128m"), "churn", 500],
    "dotnet": lambda: [*dotnet_command("Suspensions.cs"), "churn", 500],
    "erlang": lambda: [*erlang_command("beam_load.erl"), "garbage", 500],
    "node": lambda: [need("node"), WORKLOADS / "node_collect.js", "main", 500],
    "cpython": lambda: [need("/usr/bin/python3"), WORKLOADS / "python_collect.py", 1_500_000],
}


def steady(output):
    """Without the workload's measurements of itself."""
    return [line for line in output.splitlines() if not line.startswith("{")]


@pytest.mark.timed
@variants("runtime", COMMANDS)
def test_killed_recorder_changes_nothing(spawn, runtime):
    target = start_waiting(spawn, *COMMANDS[runtime](), stderr=subprocess.STDOUT)
    recorder = start_recording(spawn, "-p", target.pid)
    wait_until(lambda: recorded_ns() > 100 * MS, "the recorder to settle")
    release(target)
    time.sleep(0.1)
    recorder.kill()
    assert steady(read_until_ready(target)) == []
    assert (release_to_end(target), target.returncode) == ("done\n", 7)
    wait_until(lambda: not defined_uprobes(recorder.pid), "the probes to go")


@pytest.mark.full
@pytest.mark.parametrize("runtime", COMMANDS)
@pytest.mark.parametrize("is_killed", [False, True])
def test_launch_changes_nothing(spawn, runtime, is_killed):
    command = ["sh", "-c", '"$@" 2>&1; echo "status $?"', "sh", *COMMANDS[runtime]()]
    alone = steady(spawn(*command).stdout.read())
    recorder = start_recording(spawn, "--", *command)
    if is_killed:
        wait_until(lambda: recorded_ns() > 100 * MS, "some of the run to be recorded")
        recorder.kill()
    assert steady(recorder.stdout.read()) == alone == ["done", "status 7"]
    recorder.wait()
    for pid, in query("SELECT pid FROM process"):
        perf_map(pid).unlink(missing_ok=True)
