""".NET with no flags, against its own count and total of pauses. It needs no root."""
import os

import pytest
from harness import ORDINARY_USER, analyze, json_lines, query, record
from probing import assert_agrees, both_ways, hot_symbols, notes, pause_rows, perf_map, run_workload
from toolchains import dotnet_command


def churn(milliseconds):
    return [*dotnet_command("Suspensions.cs"), "churn", milliseconds]


def environment(**more):
    # A small nursery, so that collections are many whatever the processor's cache.
    return {**os.environ, "DOTNET_GCgen0size": "400000", **more}


@both_ways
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
    assert "diagnostics socket" in notes("request")
    assert not perf_map(report["recording"]["pid"]).exists()


def test_without_root_pauses_are_exact():
    record("--", *churn(400), env=environment(HOME="."), status=7, **ORDINARY_USER)
    pauses = analyze()["pauses"]
    assert pauses["evidence"] == "exact" and pauses["count"] > 0


@pytest.mark.parametrize("options, variables, says", [
    (["--no-ask"], {}, "--no-ask"),
    ([], {"DOTNET_EnableDiagnostics": "0"}, "no diagnostics socket"),
])
def test_with_no_events_pauses_are_unknown(options, variables, says):
    record(*options, "--", *churn(400), env=environment(**variables), status=7)
    assert analyze()["pauses"] is None
    assert says in notes("limit") and notes("request") == ""
