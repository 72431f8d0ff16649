"""Phases of live programs, and of tables, whose changes are known."""
import re
from pathlib import Path

import pytest
from harness import MS, S, analyze, build_c, json_lines, query, record, stallscope


def run(*steps, threads=1, options=()):
    """The phases, and when each step began."""
    result = record(*options, "--", build_c("behaviours.c"), threads, *steps)
    return analyze()["phases"], [step["start_ns"] for step in json_lines(result.stdout)]


@pytest.mark.full
@pytest.mark.parametrize("second", ["render", "light"])
def test_a_change_halfway_gives_two_phases(second):
    phases, starts = run("parse:1200", f"{second}:1200")
    assert len(phases) == 2, phases
    assert phases[0]["end_ns"] == phases[1]["start_ns"] == pytest.approx(starts[1], abs=300 * MS)
    assert "parse" in phases[0]["grew"]["stacks"][0]["stack"]
    assert second in phases[1]["grew"]["stacks"][0]["stack"]
    verdict = stallscope("analyze", "out.db").stdout.partition("Utilization")[0]
    assert re.search(r"Its behaviour changed at [\d:.]+: see Phases", verdict)


@pytest.mark.full
@pytest.mark.parametrize("step, threads", [("mixed", 1), ("light", 3)])
def test_a_steady_program_has_one_phase(step, threads):
    phases, _ = run(f"{step}:2000", threads=threads)
    assert len(phases) == 1, phases


@pytest.mark.full
def test_a_rival_for_the_cpu_is_no_phase(spawn):
    program = build_c("behaviours.c")
    spawn("sh", "-c", f"sleep 1; exec {program} 4 parse:1000")
    phases, _ = run("parse:2600")
    assert len(phases) == 1, phases


@pytest.mark.full
@pytest.mark.root
def test_contention_in_mmap_is_named_with_its_caller():
    phases, starts = run("parse:1000", "mmap:1200", threads=4)
    phase = phases[-1]
    assert phase["start_ns"] == pytest.approx(starts[1], abs=300 * MS), phases
    call = phase["grew"]["stacks"][0]
    assert re.search(r"\bm(un)?map(64)? churn_mappings", " ".join(call["stack"]))
    assert call["kernel_ns"] > call["ns"] / 2
    assert "kernel share" in [move["name"] for move in phase["moved"]]
    assert phase["grew"]["symbols"][0]["symbol"] == "churn_mappings"


@pytest.mark.full
def test_a_change_outlives_its_detail():
    phases, starts = run("parse:6000", "light:6000", options=["--keep", "1s"])
    assert query("SELECT max(end_ns) FROM expiry")[0][0] > starts[1]
    assert len(phases) == 2, phases
    assert phases[1]["start_ns"] == pytest.approx(starts[1], abs=1.2 * S)
    assert analyze()["memory"]["verdict"] != "unknown"


@pytest.mark.parametrize("column", ["queue", "jvm.heap.used", "p99.9"])
def test_a_step_in_an_imported_column_is_a_phase(column):
    rows = [f"{second},{100 if second <= 30 else 400}" for second in range(61)]
    Path("table.csv").write_text("\n".join([f"time,{column}", *rows]))
    stallscope("import", "table.csv", "-o", "out.db")
    first, second = analyze()["phases"]
    assert first["end_ns"] - first["start_ns"] == 30 * S
    assert [(move["name"], move["from"], move["to"]) for move in second["moved"]] == [
        (column, 100, 400)]
