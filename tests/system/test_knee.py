"""The knee, from tables and from a live server."""
import re
from pathlib import Path

import pytest
import scenes
from harness import MS, S, analyze, build_c, error_line, json_lines, record, stallscope

SLOTS = 6

# Sixteen cores, a load that does not always rise, and one row between the knee and saturation.
INCIDENT = [(1, 12), (5, 31), (10, 48), (20, 109), (30, 141), (25, 133), (40, 215), (50, 238),
            (60, 322), (80, 381), (75, 402), (100, 470), (110, 585), (125, 610), (140, 742),
            (150, 765), (165, 1390), (200, 1585)]


def import_table(rows, header="load,cpu"):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path("table.csv").write_text("\n".join(lines) + "\n")
    stallscope("import", "table.csv", "-o", "out.db", "--force")
    return analyze()


def bounds(result):
    return result["knee"] and (result["knee"]["load_low"], result["knee"]["load_high"])


def plotted_texts():
    stallscope("plot", "out.db", "--kind", "knee", "-o", "out.svg")
    return re.findall(r">([^<]+)</text>", Path("out.svg").read_text())


def test_a_table_gives_its_knee():
    result = import_table(INCIDENT)
    assert bounds(result) == (150, 165)
    assert result["knee"]["cpu_per_load"] == pytest.approx(5, rel=0.1)
    assert [one["kind"] for one in result["findings"]] == ["knee"]
    assert any("between 150 and 165" in text for text in plotted_texts())


def test_times_and_empty_cells_change_nothing():
    holed = [*INCIDENT[:9], (70, ""), ("", 900), *INCIDENT[9:]]
    rows = [(60 * i, *row) for i, row in enumerate(holed)]
    assert bounds(import_table(rows, "time,load,cpu")) == (150, 165)


@pytest.mark.parametrize("first", [(1, ""), ("", 12)])
def test_a_column_that_begins_late_keeps_to_its_rows(first):
    rows = [(60 * i, *row) for i, row in enumerate([first, *INCIDENT[1:]])]
    assert bounds(import_table(rows, "time,load,cpu")) == (150, 165)


def test_each_run_of_a_table_has_its_own_answer():
    straight = [(load, 5 * load) for load, _ in INCIDENT]
    rows = [(60 * i, *row) for run in (straight, INCIDENT) for i, row in enumerate(run)]
    result = import_table(rows, "time,load,cpu")
    assert len(result["recording"]["processes"]) == 2
    assert bounds(result) == (150, 165)


def test_a_long_table_is_grouped():
    rows = [(load, load * (1 if load <= 600 else 2) + load % 13) for load in range(1, 1001)]
    low, high = bounds(import_table(rows))
    assert low <= 600 < high <= low + 50


def test_saturation_is_no_knee_and_is_still_drawn():
    result = import_table([(load, min(1600, 12 * load)) for load, _ in INCIDENT])
    assert (result["knee"], result["findings"]) == (None, [])
    assert "No knee was found." in plotted_texts()


def test_many_rows_at_two_loads_rule_out_no_knee():
    import_table([(10, 50), (20, 900)] * 5)
    words = stallscope("analyze", "out.db").stdout.split()
    assert "A knee needs CPU at five loads" in " ".join(words)


def test_without_a_load_there_is_nothing_to_plot():
    assert import_table(INCIDENT, "users,cpu")["knee"] is None
    result = stallscope("plot", "out.db", "--kind", "knee", "-o", "out.svg", status=1)
    assert "import a table of load" in error_line(result)


def test_a_cpu_reading_across_a_step_does_not_move_the_knee():
    def cpu_ns(time_ns):
        """Each step lasts 500 ms and adds 3% of a CPU, and the seventh a whole CPU too."""
        return sum(max(0, time_ns - step * 500 * MS) * (0.03 + (step == 6)) for step in range(10))

    scene = scenes.Scene(5 * S, ["main"], [])
    cpu = scene.insert("series", name="target.cpu", kind="counter", unit="ns", scale=1)
    load = scene.insert("series", name="load", kind="gauge", scale=1)
    for time_ns in range(30 * MS, 5 * S, 100 * MS):
        scene.insert("reading", series_id=cpu, time_ns=scenes.START_NS + time_ns, value=cpu_ns(time_ns))
    for step in range(10):
        scene.insert("reading", series_id=load, time_ns=scenes.START_NS + step * 500 * MS, value=step + 1)
    assert bounds(analyze(file=scene.save("steps.db"))) == (6, 7)


def test_a_busier_bystander_is_not_blamed_for_another_processs_knee():
    scene = scenes.Scene(5 * S, ["main"])
    scene.insert("process", id=2, pid=5000, name="pool", start_ns=scenes.START_NS)
    scene.insert("thread", id=2, process_id=2, tid=5000, name="pool", start_ns=scenes.START_NS)
    cpu = scene.insert("series", name="target.cpu", kind="counter", unit="ns", scale=1)
    load = scene.insert("series", name="load", kind="gauge", scale=1)
    total_ns = 0
    for time_ns in range(0, 5 * S, 100 * MS):
        step = time_ns // (500 * MS) + 1
        for series, value in (cpu, total_ns), (load, step):
            scene.insert("reading", series_id=series, time_ns=scenes.START_NS + time_ns, value=value)
        for thread, used_ms, stack in [(0, 9 * step, f"main;parse{step % 2}"),
                                       (1, step, "main;serve") if step < 8 else (1, 70, "main;retry")]:
            scene.run(thread, time_ns, time_ns + used_ms * MS, stack)
            scene.sleep(thread, time_ns + used_ms * MS, "main;read")
            total_ns += used_ms * MS
    scene.save("out.db")
    result = analyze()
    assert bounds(result) == (7, 8) and result["recording"]["pid"] == 5000
    assert [(one["code"], one["pid"]) for one in result["findings"]] == [("knee", 5000)]
    assert result["knee"]["grew"]["symbols"][0]["symbol"] == "retry"
    bystander = analyze("--pid", 4121)
    assert bystander["knee"]["grew"] is None and bystander["findings"][0]["code"] == "knee.elsewhere"


def serve(mode):
    return json_lines(record("--", build_c("retry_server.c"), mode, SLOTS, SLOTS + 4, 500).stdout)


def check_retry_loop(result, load):
    knee = result["knee"]
    assert knee and knee["load"] == load, analyze("--only", "load")
    assert SLOTS - 1 <= knee["load_low"] <= SLOTS < knee["load_high"] <= SLOTS + 2
    assert knee["grew"]["symbols"][0]["symbol"] == "retry_checkout"
    (finding,) = [one for one in result["findings"] if one["kind"] == "knee"]
    assert "retry_checkout" in finding["figures"]["calls"][0]["stack"]


@pytest.mark.full
@pytest.mark.speed
def test_a_retrying_server_has_a_knee_at_its_pool_size():
    steps = serve("retry")
    result = analyze()
    check_retry_loop(result, "connections")
    assert result["knee"]["spin_share"] > 0.5

    rows = [f"{step['wall_ns'] / 1e9:.3f},{step['load']}" for step in steps]
    Path("load.csv").write_text("\n".join(["time,load", *rows]) + "\n")
    stallscope("import", "load.csv", "--into", "out.db")
    check_retry_loop(analyze(), "load")


@pytest.mark.full
def test_a_server_that_waits_has_none():
    serve("wait")
    assert analyze()["knee"] is None
    assert len(analyze("--only", "load")["load"]["points"]) >= SLOTS
