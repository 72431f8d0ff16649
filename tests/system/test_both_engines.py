"""Both engines give one verdict, and the times that a workload's own accounts do."""
import json
from pathlib import Path

import pytest

import convoys
import harness
import incidents
import recordings
from harness import ONE_CPU, US, analyze, build_c, query, stallscope

pytestmark = [pytest.mark.full, pytest.mark.root, pytest.mark.speed]


@pytest.fixture(params=["bpf", "perf"], autouse=True)
def engine(request, monkeypatch):
    monkeypatch.setattr(harness, "ENGINE", request.param)
    yield
    assert query("SELECT engine FROM recording") == [(request.param,)]


@pytest.mark.parametrize("name", incidents.CHECKS)
def test_an_incident(name, spawn):
    own = recordings.MAKERS[name](spawn)
    report = analyze()
    # The machine may really be short of CPUs.
    report["findings"] = [one for one in report["findings"] if one["kind"] != "runqueue"]
    incidents.CHECKS[name](report, own)


def running_ns(*options):
    """By the threads' lanes, which are otherwise only seen in part."""
    stallscope("export", "out.db", "--as", "trace", "-o", "trace.json", *options)
    slices = [one for one in json.loads(Path("trace.json").read_text())["traceEvents"] if one["ph"] == "X"]
    return sum(one["dur"] * US if one["name"] == "working" or one.get("args", {}).get("state") == "running"
               else one.get("args", {}).get("working_ns", 0) for one in slices)


@pytest.mark.parametrize("hogs, work", [(1, "burn 600"), (1, "serve 8 150"), (0, "serve 16 150")])
def test_times_are_the_threads_own(spawn, hogs, work):
    recordings.crowd(spawn, hogs)
    threads = recordings.run("--", *ONE_CPU, build_c("off_cpu.c"), *work.split())
    (start_ns,), = query("SELECT start_ns FROM recording")
    within = ["--from", f"{threads[-1]['main_ns'] - start_ns}ns", "--to", f"{threads[-1]['now_ns'] - start_ns}ns"]
    queued_ns = analyze(*within)["stalls"]["runqueue"]["total_ns"]
    cpu_ns, runqueue_ns = (sum(thread[key] for thread in threads) for key in ("cpu_ns", "runqueue_ns"))
    print(running_ns(*within) / cpu_ns, queued_ns / runqueue_ns)
    assert (running_ns(*within), queued_ns) == pytest.approx((cpu_ns, runqueue_ns), rel=0.05)


def test_a_convoy_of_short_sleeps():
    report, truth = convoys.run(convoys.build("convoy.c"), "mutex", "threads=8", "inside=20000", "ms=2000")
    convoys.check_convoy("mutex", report, truth)
    convoys.check_waste("mutex", report["convoys"][0], truth)
