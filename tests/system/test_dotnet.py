""".NET with no flags, against its own count and total of pauses. It needs no root."""
import collections
import os
import re
import subprocess
import time

import pytest
from harness import (ORDINARY_USER, S, analyze, json_lines, query, record, recorded_ns,
                     start_recording, variants, wait_until, watched_ms)
from noted import codes, notes
from probing import (assert_agrees, attach, own_calls, pause_rows, perf_map, release, run_workload,
                     start_waiting, stop)
from recorded_stacks import samples
from results import hot_symbols
from toolchains import dotnet_command


def churn(milliseconds):
    return [*dotnet_command("Suspensions.cs"), "churn", watched_ms(milliseconds)]


def environment(**more):
    # A small nursery, so that collections are many whatever the processor's cache.
    return {**os.environ, "DOTNET_GCgen0size": "400000", **more}


# A launched program does not wait for the recorder to subscribe, and may collect before a slow one.
@pytest.mark.timed
@pytest.mark.parametrize("how", [pytest.param("launched", marks=pytest.mark.speed), "attached"])
@pytest.mark.parametrize("server", ["0", pytest.param("1", marks=pytest.mark.full)])
def test_suspensions_agree_with_the_runtime(spawn, how, server):
    # It counts collections, and a background one suspends twice.
    variables = environment(DOTNET_gcServer=server, DOTNET_gcConcurrent="0")
    own, = json_lines(run_workload(spawn, how, churn(700), env=variables))
    assert_agrees(query("SELECT start_ns, end_ns FROM pause WHERE cause LIKE 'generation %'"),
                  own["count"], own["total_ns"])
    assert abs(len(pause_rows()) - own["count"]) <= 2
    report = analyze()
    assert report["recording"]["runtime"] == "dotnet"
    assert len([symbol for symbol in hot_symbols(report) if "Suspensions::Churn" in symbol]) == 1
    assert notes("asked.dotnet-events")
    assert not perf_map(report["recording"]["pid"]).exists()


@pytest.mark.full
def test_suspension_that_is_cut_off_is_not_covered(spawn):
    target = start_waiting(spawn, *dotnet_command("Suspensions.cs"), "collect", 60_000)
    recorder = attach(spawn, target)
    release(target)
    calls = own_calls(target.stdout.readline() + target.stdout.readline())
    time.sleep((calls[1][1] - calls[1][0]) / 2 / S)  # into the middle of the next
    stop(recorder)
    (from_ns, to_ns), = query("SELECT coverage.start_ns, coalesce(coverage.end_ns, recording.end_ns) "
                              "FROM coverage, recording WHERE source = 'pauses'")
    rows = pause_rows()
    while calls[-1][0] < to_ns:
        calls += own_calls(target.stdout.readline())
    for start, end in calls:
        if not any(start <= row[0] and row[1] <= end for row in rows):
            assert min(end, to_ns) - max(start, from_ns) < (end - start) / 4


@pytest.mark.timed
def test_without_root_pauses_are_exact():
    record("--", *churn(400), env=environment(HOME="."), status=7, **ORDINARY_USER)
    pauses = analyze()["pauses"]
    assert pauses["evidence"] == "exact" and pauses["count"] > 0


@variants("options, variables, code", [
    (["--no-ask"], {}, "pauses.dotnet.no-ask"),
    ([], {"DOTNET_EnableDiagnostics": "0"}, "pauses.dotnet"),
])
def test_with_no_events_pauses_are_unknown(options, variables, code):
    record(*options, "--", *churn(400), env=environment(**variables), status=7)
    assert analyze()["pauses"] is None
    assert codes("pauses") == {code} and not notes("asked")


def test_precompiled_methods_are_named_as_in_the_runtimes_own_stack(spawn):
    def worked():
        return query("SELECT time_ns FROM samples WHERE function LIKE '%::Work(%'")

    recorder = start_recording(spawn, "--", *dotnet_command("Precompiled.cs"), stdin=subprocess.PIPE)
    wait_until(lambda: recorded_ns() and len(worked()) >= 100, "samples in Work")
    # Names are read from its memory, so only the samples that were stored while it lived count.
    times = {time_ns for time_ns, in worked()}
    own = recorder.communicate()[0].split()
    assert recorder.returncode == 0
    stacks = collections.Counter(tuple(sample.names) for sample in samples() if sample.time_ns in times)
    methods = [re.search(r"([\w<>`]+)(?:\[.*\])?(::[\w<>|.]+)", name) for name in stacks.most_common(1)[0][0]]
    ours = ["".join(method.groups()) for method in methods if method]
    assert len(own) >= 10 and ours[ours.index(own[0]):] == own
