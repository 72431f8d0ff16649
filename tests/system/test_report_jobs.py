"""The jobs that people do in a report, in Chromium."""
import random
import re
import statistics
import time
from pathlib import Path

import pytest

import recordings
import scenes
from harness import MS, S, analyze, stallscope

YOUNG, FULL = "Pause Young (G1 Evacuation Pause)", "Pause Full (System.gc())"


def rows_of(page, selector):
    return page.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(cell => cell.textContent))",
        f"{selector} tr")


def labels_of_threads(page):
    return page.driver.execute_script(
        "return [...document.querySelectorAll('.row:not(.of-path) .label button')].map(one => one.textContent)")


def test_two_recordings_begin_with_what_compare_says(page):
    files = scenes.pausing().save("old.db"), scenes.pausing(pause_ns=2 * MS).save("new.db")
    page.open(*files)
    said = stallscope("compare", *files).stdout
    verdict = page.one("main h3")
    assert verdict.text.startswith("Better.") and " ".join(said.split()).startswith(verdict.text)
    assert page.is_in_view(verdict)
    assert page.text("#comparison h2") == "new.db, compared with old.db"
    rows = rows_of(page, "#comparison")
    assert rows[0][1:3] == ["old.db", "new.db"]
    before, after = re.search(r"^pause p50 +(\S+ \S+) +(\S+ \S+)", said, re.M).groups()
    assert ["pause p50", before, after] in [row[:3] for row in rows]

    assert page.text("#verdict h2") == "Verdict on old.db"
    titles, *figures = rows_of(page, "#curve-table")
    assert titles[1:3] == ["stw\nold.db", "stw\nnew.db"]
    wanted = [analyze("--windows", "1s", file=file)["mmu"]["curves"][0]["points"][0]["mmu"] for file in files]
    shown = next(row for row in figures if row[0] == "1 s")[1:3]
    assert [float(text[:-1]) / 100 for text in shown] == pytest.approx(wanted, abs=0.006)


def test_recordings_without_times_are_not_compared(page):
    Path("perf.txt").write_text("api 41 cycles:\n\t10 parse (/srv/api)\n\n")
    page.open(scenes.steady().save("a.db"), "perf.txt")
    assert page.text("main h3").startswith("Cannot tell")


def write_gc_log(count):
    """A pause ends every 50 ms from 1 s. They take 1 to 3 ms, but the 2,000th takes 40 ms."""
    chance = random.Random(3)
    lengths = [40 if n == 1999 else round(chance.uniform(1, 3), 2) for n in range(count)]
    Path("gc.log").write_text("".join(
        f"[{1 + n / 20:.3f}s][info][gc] GC({n}) {FULL if n == 1999 else YOUNG} 24M->4M(256M) {ms:.3f}ms\n"
        for n, ms in enumerate(lengths)))
    return lengths


def test_zooming_in_a_busy_log_shows_every_pause_with_a_scale_and_its_cause(page):
    lengths = write_gc_log(3435)
    page.open("gc.log")
    assert "All 3435 pauses in view are drawn" in page.text("#track-notes")
    assert rows_of(page, "#flame")[1:] == [[f"{(sum(lengths) - 40) / 1000:.2f} s", "3434", "3.00 ms", YOUNG],
                                           ["40.0 ms", "1", "40.0 ms", FULL]]
    assert "[unattributed]" not in page.text("main") and "cause unknown" not in page.text("main")
    assert FULL in page.text("#worst") and FULL in page.text("#spikes") and FULL in page.text("#tables")

    page.go("at=timeline&view=150.025..150.525")
    plot = page.plot("pauses")
    ticks = {tick.text: tick.rect["y"] + tick.rect["height"] / 2 - plot.rect["y"]
             for tick in plot.find_elements("css selector", ".lengths text")}
    tops = page.driver.execute_script("""
        const canvas = arguments[0].querySelector("canvas"), {width, height} = canvas;
        const {data} = canvas.getContext("2d").getImageData(0, 0, width, height), tops = [];
        for (let x = 0, before = false; x < width; x++) {
            let y = 0;
            while (y < height && !data[4 * (y * width + x) + 3]) y++;
            if (y < height && !before) tops.push(y);
            before = y < height;
        }
        return tops""", plot)
    read_ms = [10 ** ((ticks["1 ms"] - top) / (ticks["1 ms"] - ticks["10 ms"])) for top in tops]
    assert read_ms == pytest.approx(lengths[2981:2991], rel=0.08)
    assert page.read("pauses", 0.049) == f"{lengths[2981]:.2f} ms, {YOUNG}"


@pytest.mark.full
def test_pauses_that_are_merged_are_said_to_be(page):
    write_gc_log(400_000)
    page.open("gc.log")
    assert Path("report.html").stat().st_size < 10**7
    assert "About 400000 pauses are in view. The page has only the longest" in page.text("#track-notes")
    assert [row[1] for row in rows_of(page, "#flame")[1:]] == ["399999", "1"]


def test_one_thread_among_a_hundred_in_four_processes(page):
    page.open(scenes.crowd().save("a.db"))
    assert len(labels_of_threads(page)) == 104
    page.one("#process option", "shard3 4199").click()
    assert labels_of_threads(page) == [f"{'indexer' if n == 90 else f'pool-{n}'} {4121 + n}" for n in range(78, 104)]
    assert page.frames()["all"] == "2.51 s"
    page.one("#process option", "All 4 processes").click()

    for sought in "INDEX", "4211", "shard3 ind":
        page.one("#find").clear()
        page.one("#find").send_keys(sought)
        assert labels_of_threads(page) == ["indexer 4211"] and page.is_in_view(page.one(".label button"))
    assert "1 of 104 threads match" in page.text("#track-notes")
    page.one("#find").send_keys("x")
    assert "No thread matches" in page.text("#track-notes")

    page.go("at=timeline")
    page.plot("indexer 4211").click()
    assert page.frames() == dict.fromkeys(["all", "start", "merge_segments"], "10.0 ms")
    assert "indexer 4211" in page.text("#flame-caption")
    page.one("#graphs button", "Asleep").click()
    assert page.frames()["await_work"] == "640 ms"
    page.one("#only button").click()
    assert page.frames()["await_work"] != "640 ms"


def test_the_address_holds_the_view(page):
    def view():
        return (page.text("#selection"), [tick.text for tick in page.all("#axis text")], labels_of_threads(page),
                page.frames(), page.text("#flame-caption"), page.text("#matches"), page.text("#culprit"),
                page.text("#recordings [aria-pressed=true]"), page.is_in_view(page.one("#axis")))

    def settled(wanted):
        page.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return view() == wanted

    page.open(scenes.steady().save("calm.db"), scenes.pausing().save("a.db"))
    page.one("#recordings button", "a.db").click()
    page.one(".finding button", "2.050").click()
    first = view()
    page.press("+")
    page.one("#find").send_keys("db")
    page.one("#graphs button", "Asleep").click()
    page.one("#search").send_keys("poll")
    page.one(".frame", "PQexec").click()
    last = view()
    assert last[2] == ["db-client 4122"] and "matches" in last[5] and last[-1]

    copied = page.driver.current_url
    page.driver.refresh()
    assert settled(last)
    for _ in range(5):
        page.driver.back()
    assert settled(first)
    page.go(copied.partition("#")[2])
    assert settled(last)


@pytest.mark.parametrize("fragment", [
    "file=9&view=5..1&select=a..b&about=constructor.1&thread=x&pid=1&tab=99&call=length&window=3&curve=z&at=body",
    "view=-50..1e99&select=900..901&about=spike.0&call=999999&find=%E0%A4%A&search=(&about=finding.length"])
def test_an_edited_address_breaks_nothing(page, fragment):
    page.open(scenes.pausing().save("a.db"))
    page.go(fragment)
    assert page.text("#selection").startswith("Selected: ") and page.text("#worst h3").endswith("100 ms")


# A laptop's screen, and what a browser's bars leave of it.
@pytest.mark.parametrize("height", [720, 600])
def test_what_was_asked_for_is_in_view_on_a_small_screen(page, height):
    from selenium.webdriver import Keys

    page.resize(1280, height)
    recordings.unpack("bpf-postgresql-idle-holder")
    page.open("out.db")
    page.one(".finding button").send_keys(Keys.ENTER)
    wanted = [page.one(selector) for selector in ("#axis", "#selection", "#readout", "#culprit p")]
    assert [page.is_in_view(one) for one in [*wanted, page.all(".blamed")[-1]]] == [True] * 5
    assert all(page.is_in_view(label) for label in page.all(".of-path .label"))

    selected = page.text("#selection")
    page.press(Keys.ARROW_RIGHT, "+", "+")
    assert page.text("#selection") == selected and page.one("#selected").rect["width"] > 500
    assert page.all(".blamed")

    page.press(Keys.ESCAPE, *[Keys.ARROW_DOWN] * len(labels_of_threads(page)))
    chosen = page.one(".label [aria-pressed=true]")
    assert chosen.text == labels_of_threads(page)[-1] and page.text("#readout").startswith(chosen.text)
    assert [page.is_in_view(one) for one in (chosen, page.one("#axis"), page.one("#readout"))] == [True] * 3


def test_zooming_in_stays_on_a_finding_at_the_edge(page):
    page.open(scenes.serving({5880 * MS: 100 * MS}).save("a.db"))
    page.one(".finding button").click()
    page.press("-", "-", "-", "+", "+", "+", "+")
    assert page.text("#selection") == "Selected: 5.880 s to 5.980 s (100 ms)"
    assert page.is_in_view(page.one(".spike-mark")) and page.one("#selected").rect["width"] > 500


def test_a_search_adds_up_all_frames_however_thin(page):
    from selenium.webdriver import Keys

    page.open(scenes.crowd().save("a.db"))
    assert not any("tiny" in name for name in page.frames())
    page.one("#search").send_keys("TINY")
    assert page.text("#matches") == "0.4% matches (40.0 ms)"  # though it is twice in each stack
    assert len(page.all(".thin.found")) == 1
    page.press("_7", Keys.ENTER)
    assert page.frames(".frame.found") == {"tiny_7": "1.00 ms"}
    page.one("#search").send_keys("z")
    assert page.text("#matches") == "No match"


def test_latency_is_drawn_to_scale_and_each_spike_is_a_click_from_its_path(page):
    stalls = {(400 * n + 200) * MS: (30 + 10 * n) * MS for n in range(14)}
    page.open(scenes.serving(stalls).save("a.db"))
    said = re.fullmatch(r"253 requests answered in 500 ms; median (.*) us, 99th percentile (.*) ms, longest 30.0 ms",
                        page.read("requests", 0.01))
    assert 150 <= float(said[1]) <= 250 and 28.5 <= float(said[2]) <= 30  # their buckets
    plot = page.plot("requests")
    middle = {one.text: one.rect["y"] + one.rect["height"] / 2 for one in page.all(".lengths text")}
    marks = page.all(".spike-mark")
    assert len(marks) == 14
    for mark, (start_ns, length_ns) in zip(marks, stalls.items()):
        x, y = mark.rect["x"] + mark.rect["width"] / 2, mark.rect["y"] + mark.rect["height"] / 2
        assert (x - plot.rect["x"]) / plot.rect["width"] == pytest.approx((start_ns + length_ns / 2) / 6e9, abs=0.003)
        assert 10 ** (1 + (middle["10 ms"] - y) / (middle["10 ms"] - middle["100 ms"])) == pytest.approx(
            length_ns / MS, rel=0.15)

    marks[0].click()  # the shortest, which the list of the longest does not have
    assert page.text("#culprit") == "Spike of 30.0 ms, 3 requests: running in scan_keys < serve < main"
    assert page.text(".step") == "running in scan_keys < serve < main"
    assert page.frames(".blamed")["scan_keys"] == "30.0 ms"
    page.press("n")
    assert page.text("#selection") == "Selected: 0.600 s to 0.640 s (40.0 ms)"


def test_a_spike_of_unknown_cause_shows_what_all_threads_ran(page):
    scene = scenes.serving()
    scene.db.execute("UPDATE request SET reader_id = NULL, sender_id = NULL, read_ns = NULL")
    page.open(scene.save("a.db"))
    for button in ".finding button", ".spike button":
        page.one(button).click()
        assert page.text("#flame-caption").startswith("On the CPU, for all threads")
    assert page.text("#culprit").endswith("cause unknown") and page.frames()["scan_keys"] == "600 ms"


def test_a_path_crosses_processes_with_its_wake_ups(page):
    recordings.unpack("bpf-postgresql-idle-holder")
    spike = analyze()["spikes"][0]
    holder = max(spike["path"], key=lambda step: step["end_ns"] - step["start_ns"])
    assert holder["pid"] != spike["pid"]
    page.open("out.db")
    page.one(".spike button").click()
    rows = page.all(".of-path:not(.heading)")
    by_label = {row.find_element("css selector", ".label").text: row for row in rows}
    waiter, held = (by_label[f"postgres {one['tid']}"] for one in (spike, holder))
    assert waiter == rows[0] and "ProcSleep" in waiter.text and holder["where"] in held.text

    # One can climb from the holder to the waiter by the arrows.
    row_at = {round(row.rect["y"] + row.rect["height"] / 2): row for row in rows}
    reached = {held}
    for _ in rows:
        for arrow in page.all(".wake"):
            ends = {row_at[min(row_at, key=lambda at: abs(at - y))]
                    for y in (arrow.rect["y"], arrow.rect["y"] + arrow.rect["height"])}
            reached |= ends if ends & reached else set()
    assert waiter in reached
    assert page.read(f"postgres {spike['tid']}", 0.5) == "blocked 100%"


def assert_spikes_are_whole(page, spikes, numbers):
    for n in numbers:
        thread, start_ns, end_ns = spikes[n]
        after_ns = start_ns + 45 * MS
        window = f"{(start_ns - 5 * MS) / S}..{after_ns / S}"
        page.go(f"at=timeline&view={window}&select={window}&thread={thread + 1}")
        shown = page.frames()
        assert {name: float(shown[f"{name}_{n}"].split()[0]) * MS for name in ("before", "spike", "after")} == {
            "before": 5 * MS, "spike": end_ns - start_ns, "after": min(10 * MS, after_ns - end_ns)}
        assert "estimated" not in page.text("#flame-caption")
        assert page.read(f"worker-{thread} {4121 + thread}", 0.5) == "working 100%"


def test_fifty_milliseconds_around_a_spike_in_a_long_recording(page):
    scene, spikes = scenes.long_service(240, 4, 10 * MS)
    page.open(scene.save("a.db"))
    assert "estimated from" in page.text("#flame-caption")
    assert_spikes_are_whole(page, spikes, [min(range(len(spikes)), key=lambda n: spikes[n][2] - spikes[n][1])])


@pytest.mark.full
@pytest.mark.speed
@pytest.mark.parametrize("kind", ["20 processes", "8 threads that pause"])
def test_size_and_opening_time_of_an_hour(page, kind):
    scene, spikes = scenes.long_service(3600, 20, 100 * MS) if kind == "20 processes" else (scenes.busy(3600), [])
    page.open(scene.save("a.db"))
    size = Path("report.html").stat().st_size
    assert size < 10**7 and len(page.frames()) > 10

    def open_ns():
        start_ns = time.monotonic_ns()
        page.driver.refresh()
        page.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        return time.monotonic_ns() - start_ns

    took_ns = statistics.median(open_ns() for _ in range(3))
    print(f"{size} bytes, opened in {took_ns // MS} ms")
    assert took_ns < 2 * S
    assert_spikes_are_whole(page, spikes, range(0, len(spikes), 40))
