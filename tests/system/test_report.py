"""The HTML report, in Chromium."""
import base64
import os
import re
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

import scenes
from harness import MS, S, analyze, error_line, need, stallscope

ODD_NAME = "</script><b><!--&lt \"'"


def squeezed(text):
    return " ".join(text.split())


def dated(scene, start):
    """Gives a scene the wall time of its start."""
    wall_ns = round(datetime.fromisoformat(start).timestamp() * 1000) * MS
    scene.db.execute("UPDATE recording SET clock_ns = start_ns, wall_ns = ?", [wall_ns])
    return scene


def assert_verdicts_agree(page, *arguments):
    """The page's first screen, less its buttons, is that of the text."""
    page.open(*arguments)
    shown = page.driver.execute_script(
        "return [...document.querySelectorAll('#findings :is(h3, p:not(.screen))')]"
        ".map(line => line.textContent)")
    title, _, rest = stallscope("analyze", *arguments).stdout.partition("\n")
    assert shown and squeezed(rest).startswith(squeezed(" ".join(shown)))
    assert title == f"{page.text('h1')}, {page.text('#subject').split(' · ')[1]}"


def test_times_of_day_are_those_of_the_text_wherever_the_page_is_opened(page, monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    assert_verdicts_agree(page, dated(scenes.pausing(), "2026-01-05T23:59:58.250+05:30").save("a.db"))
    assert "23:59:58.250 to 00:00:02.250 (4.00 s)" in page.text("#subject")
    assert "2026-01-05" in page.text("#subject")
    assert page.text("#selection") == "Selected: 23:59:58.250 to 00:00:02.250 (4.00 s)"
    ticks = [tick.text for tick in page.all("#axis text")]
    assert ticks[:3] == ["23:59:58.5", "23:59:59.0", "23:59:59.5"]
    button = page.one(".finding button", "at 00:00:00.300")
    button.click()
    assert page.text("#selection").startswith("Selected: 00:00:00.300 to ")
    assert page.one("#tables button", "00:00:00.300")


def test_a_recording_of_days_has_dates(page, monkeypatch):
    monkeypatch.setenv("TZ", "EST5")
    Path("gc.log").write_text("".join(
        f"[2026-01-0{day}T14:03:07.250-0500][info][gc] GC({day}) Pause Young (Normal) "
        f"(G1 Evacuation Pause) 9M->1M(20M) {day}00.000ms\n" for day in (5, 6, 7)))
    assert_verdicts_agree(page, "gc.log")
    assert page.one(".finding button", "2026-01-07T14:03:06.550-05:00")
    assert page.one("#tables button", "2026-01-07T14:03:06.550-05:00")
    assert page.one("#axis text", "2026-01-06T00:00:00-05:00")


def test_figures_are_written_as_in_the_text(page):
    lengths_ms = [0.001, 0.0125, 0.9996, 9.995, 12.25, 99.95, 1500, 599_600, 10_800_000]
    Path("pauses.csv").write_text("start,duration_ms\n" + "".join(
        f"{1000 * number},{length}\n" for number, length in enumerate(lengths_ms, 1)))
    page.open("pauses.csv")
    rows = stallscope("analyze", "pauses.csv", "--only", "pauses").stdout
    lengths = re.findall(r"^ +[\d.]+ s +([\d.]+ \w+) +-$", rows, re.M)
    assert len(lengths) == len(lengths_ms)
    assert [cell.text for cell in page.all("#tables td:nth-child(2)")][:len(lengths)] == lengths


def test_a_finding_leads_to_its_window_and_its_stack(page):
    page.open(scenes.pausing().save("a.db"))
    findings = analyze(file="a.db")["findings"]
    assert [card.text for card in page.all(".finding h3")] == [
        f"{number}. {finding['headline']}" for number, finding in enumerate(findings, 1)]
    assert page.all(".finding")[-1].rect["y"] < 500

    late = [finding["code"] for finding in findings].index("straggler.asleep")
    page.all(".finding")[late].find_element("tag name", "button").click()
    assert re.fullmatch(r"Selected: 2\.050 s to 2\.1[23]\d s .*", page.text("#selection"))
    assert 0 <= page.driver.execute_script("return document.querySelector('#tracks')"
                                           ".getBoundingClientRect().top") < 300
    assert "poll < PQexec < query < start" in page.text("#culprit")
    assert page.text("#graphs [aria-pressed=true]") == "Inside pauses"
    assert page.frames(".blamed") == dict.fromkeys(["start", "query", "PQexec", "poll"], "60.0 ms")


def test_a_window_size_leads_to_its_worst_windows(page):
    from selenium.webdriver import ActionChains

    page.open(scenes.pausing().save("a.db"))
    tick = page.one("#curves .axis text", "10 ms")
    ActionChains(page.driver).move_to_element_with_offset(tick, 0, -100).click().perform()
    assert page.text("#worst h3") == "The worst windows of 10 ms"

    page.one("#curve-table button", "100 ms").click()
    worst = page.one("#worst tbody tr")
    assert re.search(r"21%\s+77\.7 ms stw \(all stopped\)\s+1\.67 ms blocked .*\s+poll 60\.0 ms", worst.text)
    worst.find_element("tag name", "button").click()
    assert page.text("#selection").endswith("(100 ms)")
    assert page.frames()["all"] == "77.7 ms"


def test_dragging_selects_a_range_for_the_flame_graphs(page):
    scene = scenes.Scene(4 * S, ["main"])
    scene.run(0, 0, 2 * S, "main;early")
    scene.run(0, 2 * S, 4 * S, "main;late")
    page.open(scene.save("a.db"))
    assert page.frames() == {"all": "4.00 s", "main": "4.00 s", "early": "2.00 s", "late": "2.00 s"}
    page.drag("main 4121", 0.55, 0.8)
    assert set(page.frames()) == {"all", "main", "late"}


def test_a_change_of_behaviour_is_on_the_first_screen(page):
    scene = scenes.Scene(4 * S, ["main"])
    scene.run(0, 0, 2 * S, "main;parse")
    scene.run(0, 2 * S, 4 * S, "main;remap")
    latency = scene.insert("series", name="canary.latency", kind="gauge", unit="ns", scale=1)
    for time_ns in range(0, 4 * S + 1, 100 * MS):
        scene.insert("reading", series_id=latency, time_ns=scenes.START_NS + time_ns, value=100)
    assert_verdicts_agree(page, scene.save("a.db"))
    change = page.one("#findings .changes", "remap")
    assert "2.000 s" in page.text("#findings .changes h3")
    assert change.rect["y"] < 500
    change.find_element("tag name", "button").click()
    assert page.text("#selection") == "Selected: 2.000 s to 4.000 s (2.00 s)"


def test_a_flight_recording_says_what_it_kept(page):
    scene, at = scenes.steady(), scenes.START_NS
    scene.insert("expiry", start_ns=at, end_ns=at + 1500 * MS)
    for table in "sample", "switch":
        scene.db.execute(f"DELETE FROM {table} WHERE time_ns < ?", [at + 1500 * MS])
    scene.insert("note", time_ns=at + 1600 * MS, kind="info", text="The trigger held.")
    assert_verdicts_agree(page, scene.save("a.db"))
    assert "500 ms (1.500 s to 2.000 s)" in page.text("#findings")
    assert "The trigger held." in page.text("#findings")
    assert_verdicts_agree(page, "a.db", "--to", "1s")
    assert page.text("#findings .remark") and page.all(".finding") == []


def test_a_narrow_screen_scrolls_tables_instead_of_crushing_them(page):
    page.resize(390, 800)
    page.open(scenes.pausing().save("a.db"))
    assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 390
    assert max(row.rect["height"] for row in page.all("#worst tr, #tables tr")) < 150


def test_a_convoy_leads_to_its_holder_and_its_waiters(page):
    lock = hex(scenes.LOCK)
    page.open(scenes.queueing().save("a.db"))
    page.one(".finding").find_element("tag name", "button").click()
    assert f"convoy on {lock}" in page.one("#tracks").get_attribute("textContent")
    assert page.text("#graphs [aria-pressed=true]") == f"Probably holding {lock}"
    assert list(page.frames(".blamed")) == ["start", "serve", "rebuild_index"]
    page.one("#graphs button", f"Waiting for {lock}").click()
    assert page.frames() == dict.fromkeys(["all", "start", "serve", "lock_table"], "6.00 s")


def test_counters_episodes_and_the_knee(page):
    Path("load.csv").write_text("load,cpu\n" + "".join(
        f"{load},{5 * load - 40 + (load > 150) * 700}\n" for load in range(10, 201, 10)))
    page.open(scenes.slow_memory().save("a.db"), "load.csv")
    assert [page.read(label, 0.5) for label in ("memory", "memory latency", "CPU")] == [
        "slow", "300 ns", "0.50 CPUs"]
    assert "100 ns" in page.text("#tables")
    assert not page.one("#load").is_displayed()
    page.one("#recordings button", "load.csv").click()
    band, points = page.one("#load .band").rect, page.all("#load circle")
    assert len(points) == 20
    assert [point.rect["x"] + 3 for point in points[14:16]] == pytest.approx(
        [band["x"], band["x"] + band["width"]], abs=1)
    # The trend would begin below 0, and must still pass through the points under the knee.
    x0, y0, x1, y1 = map(float, re.findall(r"[\d.]+", page.one("#load .line").get_attribute("d")))
    x, y = (float(points[2].get_attribute(name)) for name in ("cx", "cy"))
    assert y0 + (x - x0) / (x1 - x0) * (y1 - y0) == pytest.approx(y, abs=0.5)


def test_a_profile_without_a_clock_has_a_flame_graph(page):
    Path("perf.txt").write_text("".join(
        f"api 41 7.{n:06}: 2000 page-faults:\n\t10 parse (/srv/api)\n\t20 main (/srv/api)\n\n"
        for n in range(3)))
    page.open("perf.txt")
    assert page.text("#graphs") == "Sampled events"
    assert page.frames() == dict.fromkeys(["all", "main", "parse"], "6000")


def test_keyboard_alone(page):
    from selenium.webdriver import Keys

    page.open(scenes.pausing().save("a.db"))

    def tab_to(selector):
        for _ in range(30):
            page.press(Keys.TAB)
            if page.driver.switch_to.active_element in page.all(selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to(".finding button")
    page.press(Keys.ENTER, "0", "+")
    assert page.text("#selection") == "Selected: 1.000 s to 3.000 s (2.00 s)"
    page.press(Keys.ARROW_RIGHT)
    assert page.text("#selection") == "Selected: 1.500 s to 3.500 s (2.00 s)"
    tab_to("#graphs button")
    page.press(Keys.ENTER)
    tab_to(".frame")
    page.press(Keys.ARROW_DOWN, Keys.ARROW_RIGHT, Keys.ENTER)
    assert page.text("#readout").startswith("main: ")
    assert "start" not in page.frames()
    page.press(Keys.ESCAPE)
    assert "start" in page.frames()


def test_names_stay_text(page):
    scene = scenes.pausing(odd_name=ODD_NAME)
    scene.db.execute("UPDATE process SET name = ?", [ODD_NAME])
    page.open(scene.save("<b>.db"))
    assert page.all("b") == []
    assert page.text("h1").startswith(ODD_NAME)
    assert ODD_NAME in page.text(".finding") and ODD_NAME in page.text("#tables")
    assert ODD_NAME in page.frames()
    assert f"{ODD_NAME} 4123" in page.one("#tracks").get_attribute("textContent")


def test_the_verdict_shows_without_scripts(page):
    page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
    try:
        page.open(scenes.pausing(odd_name=ODD_NAME).save("a.db"))
        shown = page.one("noscript pre").get_attribute("textContent")
        assert page.all("b") == []
    finally:
        page.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
    assert ODD_NAME in shown
    assert squeezed(analyze(file="a.db")["findings"][0]["headline"]) in squeezed(shown)


def test_light_dark_and_print(page):
    page.emulate(scheme="dark")
    page.open(scenes.pausing().save("a.db"))
    assert page.colour("backgroundColor") == "rgb(21, 24, 28)"
    page.emulate("print", "dark")
    assert page.colour("backgroundColor") == "rgb(255, 255, 255)"
    page.emulate(scheme="dark")
    page.one("#theme").click()
    assert page.colour("backgroundColor") == "rgb(255, 255, 255)"

    printed = subprocess.run([need("pdftotext"), "-", "-"], capture_output=True, check=True,
                             input=base64.b64decode(page.driver.print_page())).stdout.decode()
    assert analyze(file="a.db")["findings"][0]["headline"] in squeezed(printed.split("\f")[0])
    assert "db-client 4122" in printed and "Evidence and limits" in printed
    assert "Zoom in" not in printed


def test_several_recordings_and_ones_with_little_in_them(page):
    page.open(scenes.pausing().save("a.db"), scenes.steady().save("calm.db"),
              scenes.steady(sources=["samples"]).save("samples.db"),
              scenes.Scene(S, ["main"], []).save("empty.db"))
    assert "calm.db: effective (sampled)" in page.text("#curves .legend")
    for name, has_curves, has_flames in ("calm", 1, 1), ("samples", 0, 1), ("empty", 0, 0):
        page.one("#recordings button", name).click()
        assert page.text(".finding.unknown h3") in stallscope("analyze", f"{name}.db").stdout
        assert page.one("#findings .scope", "pauses")
        assert page.one("#utilization").is_displayed() == has_curves
        assert bool(page.all(".frame")) == has_flames


def test_a_log_has_curves_and_pauses_but_no_stacks(page):
    Path("pauses.csv").write_text("start,duration_ms\n1,40\n2,5\n3,5\n")
    page.open("pauses.csv")
    assert stallscope("analyze", "pauses.csv").stdout.startswith("pauses.csv, ")
    assert page.text("h1") == "pauses.csv" and "3, for 50.0 ms" in page.text("#tables")
    assert page.one("#utilization").is_displayed() and page.text("#graphs") == "Pauses by cause"


def test_errors_leave_files_alone():
    scenes.steady().save("a.db")
    before = Path("a.db").read_bytes()
    Path("old.html").write_text("old")
    assert "is a recording" in error_line(stallscope("report", "a.db", "-o", "a.db", status=1))
    assert "b.db" in error_line(stallscope("report", "a.db", "b.db", "-o", "old.html", status=1))
    assert "-o OUT.html" in error_line(stallscope("report", "a.db", status=2))
    assert "No space" in error_line(stallscope("report", "a.db", "-o", "/dev/full", status=1))
    assert Path("a.db").read_bytes() == before and Path("old.html").read_text() == "old"
    assert sorted(os.listdir()) == ["a.db", "old.html"]


def test_a_log_is_not_replaced_by_its_report():
    log = "start,duration_ms\n1,40\n2,5\n"
    Path("log").write_text(log)
    assert "names the input" in error_line(stallscope("report", "log", "-o", "./log", status=2))
    assert Path("log").read_text() == log


def test_the_library_comes_with_its_licence():
    html = stallscope("report", scenes.steady().save("a.db"), "-o", "-").stdout
    assert "Bostock" in html and "Redistribution and use in source and binary forms" in html


TIME = r"(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d(?:\.\d+)?(?:[+-]\d\d:\d\d)?"


# Each recording is 4 s long, and its worst pause is 2.05 s in.
@pytest.mark.parametrize("zone, start_ms, worst", [
    ("IST-5:30", 1767601985250, "14:03:07.300"),
    ("UTC0", 1767657598500, "00:00:00.550"),
    ("CET-1CEST,M3.5.0,M10.5.0/3", 1792889998500, "2026-10-25T02:00:00.550+01:00"),
], ids=["half-hour zone", "midnight", "clocks go back"])
def test_a_time_can_be_pasted(monkeypatch, zone, start_ms, worst):
    monkeypatch.setenv("TZ", zone)
    scene = scenes.pausing()
    scene.db.execute("UPDATE recording SET clock_ns = start_ns, wall_ns = ?",
                     [start_ms * MS + 123_456])
    scene.save("out.db")
    title, _, rest = stallscope("analyze", "out.db", "--only", "pauses").stdout.partition("Pauses")
    first, last = re.findall(TIME, title)
    whole = analyze("--from", first, "--to", last)["recording"]
    assert (whole["start_ns"], whole["end_ns"]) == (scenes.START_NS, scenes.START_NS + 4 * S)

    assert re.search(TIME, rest)[0] == worst
    longest = analyze()["pauses"]["list"][0]
    assert analyze("--at", worst)["pauses"]["list"][0] == longest
    assert 0 <= longest["start_ns"] - analyze("--from", worst)["recording"]["start_ns"] < MS


def test_spikes_have_their_causes_and_paths(page):
    page.open(scenes.serving(culprit=ODD_NAME).save("a.db"))
    longest, other = page.all("#spikes .spike")
    assert f"600 ms, {scenes.CLIENTS} requests: running in {ODD_NAME}" in longest.text
    assert f"loop 4121 running {ODD_NAME} < serve < main" in " ".join(longest.text.split())
    bars = [spike.find_element("css selector", ".path").size["width"] for spike in (longest, other)]
    assert bars[0] / bars[1] == pytest.approx(6, rel=0.02)
    other.find_element("css selector", "button").click()
    assert page.text("#selection").endswith("(100 ms)") and ODD_NAME in page.frames(".frame.blamed")
    assert "service (exact)" in page.text("#curves")
