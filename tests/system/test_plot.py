"""`plot`. A picture is measured against its own axes, as a reader would."""
import math
import os
import re
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import recordings
import scenes
from harness import MS, S, analyze, error_line, need, stallscope

KINDS = ["mmu", "spikes", "pauses", "timeline"]
BLACK, BLUE, SYNC, WORK, STW, LATE = "000000", "0072b2", "b34700", "56b4e9", "d55e00", "1a1a1a"
SPIKE, MEDIAN = "c4001a", "009e73"


class Picture:
    def __init__(self, *arguments):
        stallscope("plot", *arguments, "-o", "out.svg")
        self.root = ElementTree.parse("out.svg").getroot()
        self.texts = [element.text for element in self.root.findall(".//{*}text")]

    def place(self, text):
        """The x of a label's anchor, and the y of its middle."""
        label = next(one for one in self.root.findall(".//{*}text") if one.text == text)
        x, y = map(float, re.findall(r"[\d.]+", label.get("transform"))[:2])
        return x, y - 0.35 * float(label.get("font-size"))

    def axis(self, index, *ticks):
        """From a coordinate to its value, given two ticks as (label, value)."""
        (a, low), (b, high) = [(self.place(label)[index], value) for label, value in ticks]
        return lambda at: low + (at - a) / (b - a) * (high - low)

    def shapes(self, paint, colour):
        """The corners of each path that has this stroke or fill."""
        for path in self.root.findall(".//{*}path"):
            # Up to version 1.16, cairo writes one style; later ones write attributes.
            found = re.search(rf"{paint}[:=]\"?rgb\((.*?)\)", ElementTree.tostring(path, "unicode"))
            if found and colour == "".join(f"{round(float(part) * 2.55):02x}"
                                           for part in found[1].replace("%", "").split(",")):
                numbers = [float(number) for number in re.findall(r"-?[\d.]+", path.get("d"))]
                yield list(zip(numbers[::2], numbers[1::2]))

    def boxes(self, colour):
        """(left, right, top, bottom) of each."""
        return [(min(xs), max(xs), min(ys), max(ys))
                for xs, ys in (zip(*shape) for shape in self.shapes("fill", colour))]

    def mmu(self, colour, window_ns):
        decades = self.axis(0, ("10 ms", 7), ("1 s", 9))
        share = self.axis(1, ("0%", 0), ("100%", 1))
        line = max(self.shapes("stroke", colour), key=len)
        return share(min(line, key=lambda xy: abs(decades(xy[0]) - math.log10(window_ns)))[1])


def test_curves_pass_through_the_figures_of_analyze():
    scenes.pausing().save("before.db")
    scenes.pausing(pause_ns=3 * MS).save("after.db")
    picture = Picture("before.db", "after.db", "--curves", "stw")
    assert [text for text in picture.texts if ".db" in text] == [
        "before.db: stw (exact)", "after.db: stw (exact)"]
    for file, colour in ("before.db", BLACK), ("after.db", BLUE):
        curve = analyze("--windows", "10ms,100ms,200ms,1s", file=file)["mmu"]["curves"][0]
        assert [picture.mmu(colour, point["window_ns"]) for point in curve["points"]] == (
            pytest.approx([point["mmu"] for point in curve["points"]], abs=0.003))


def test_recordings_of_one_name_are_told_apart():
    for folder in "old", "new":
        os.mkdir(folder)
        scenes.steady().save(f"{folder}/a.db")
    assert {"old/a.db: effective (sampled)", "new/a.db: effective (sampled)"} <= set(
        Picture("old/a.db", "new/a.db").texts)


def test_pauses_are_bars_of_sync_and_work():
    picture = Picture(scenes.pausing().save("a.db"), "--kind", "pauses")
    seconds = picture.axis(0, ("1.0 s", 1), ("3.0 s", 3))
    length_ms = picture.axis(1, ("20 ms", 20), ("60 ms", 60))
    left, _, top, _ = min(picture.boxes(SYNC), key=lambda box: box[2])
    assert (seconds(left), length_ms(top)) == pytest.approx((2.05, 60), rel=0.003)
    heights = [length_ms(top) for _, _, top, _ in picture.boxes(WORK) if length_ms(top) > 0]
    assert sorted(heights, reverse=True) == pytest.approx(
        [(pause["end_ns"] - pause["start_ns"]) / MS
         for pause in analyze(file="a.db")["pauses"]["list"]], abs=0.1)


def test_time_in_which_pauses_were_not_watched_is_marked():
    scene = scenes.steady()
    scene.insert("coverage", source="pauses", evidence="exact", start_ns=scenes.START_NS + S)
    texts = Picture(scene.save("a.db"), "--kind", "pauses").texts
    assert "not watched" in texts and "No pause was seen (exact)." in texts
    assert "Shaded: a pause would not have been seen." in texts


def test_the_timeline_shows_the_worst_window_and_its_late_thread():
    picture = Picture(scenes.pausing().save("a.db"), "--kind", "timeline", "--window", "100ms")
    assert "the worst 100 ms, with 21% left to the program" in picture.texts
    seconds = picture.axis(0, ("2.00 s", 2), ("2.10 s", 2.1))
    left, right, top, bottom = picture.boxes(LATE)[0]
    assert (seconds(left), seconds(right)) == pytest.approx((2.05, 2.11), abs=0.001)
    assert top < picture.place("db-client 4122")[1] < bottom

    part = Picture("a.db", "--kind", "timeline", "--from", "0s", "--to", "1s")
    row = part.place("main 4121")[1]
    assert sum(top < row < bottom for _, _, top, bottom in part.boxes(STW)) == 10


def test_spikes_are_drawn_over_the_latency_with_their_causes():
    picture = Picture(scenes.serving().save("a.db"), "--kind", "spikes")
    seconds = picture.axis(0, ("2 s", 2), ("5 s", 5))
    decades = picture.axis(1, ("1 ms", 6), ("100 ms", 8))
    drawn = [(seconds(left), seconds(right), 10 ** decades((top + bottom) / 2))
             for left, right, top, bottom in picture.boxes(SPIKE)[:2]]
    assert drawn == [pytest.approx(spike, rel=0.01) for spike in [(3.5, 3.6, 100 * MS), (1, 1.6, 600 * MS)]]
    median = max(picture.shapes("stroke", MEDIAN), key=len)
    assert all(0.15 * MS < 10 ** decades(y) < 0.25 * MS for _, y in median)
    assert "1. 600 ms at 1.000 s, 3 requests: running in scan_keys < serve < main" in picture.texts


def test_the_longest_spike_has_its_path_across_processes():
    recordings.unpack("bpf-postgresql-idle-holder")
    spike = analyze()["spikes"][0]
    holder = max(spike["path"], key=lambda step: step["end_ns"] - step["start_ns"])
    picture = Picture("out.db", "--kind", "spikes")
    label = next(text for text in picture.texts if text == f"{holder['on']}: {holder['where']}")
    assert picture.place(label)[1] == pytest.approx(picture.place(f"postgres {holder['tid']}")[1], abs=1)
    waiter_y = picture.place(f"postgres {spike['tid']}")[1]
    assert any(len(arrow) >= 3 and abs(arrow[0][1] - waiter_y) < 1 for arrow in picture.shapes("fill", LATE))


def test_a_recording_with_neither_requests_nor_spikes_has_no_such_plot():
    done = stallscope("plot", scenes.steady().save("a.db"), "--kind", "spikes", "-o", "out.svg", status=1)
    assert "neither requests nor spikes" in error_line(done) and not Path("out.svg").exists()


def test_a_window_that_cannot_be_measured_is_not_passed_over_in_silence():
    done = stallscope("plot", scenes.steady().save("a.db"), "--kind", "timeline", "--window", "1ms",
                      "-o", "out.svg")
    assert "a.db has no window of 1ms" in done.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_png_and_pdf_are_the_same_page(kind):
    picture = Picture(scenes.pausing().save("a.db"), "--kind", kind)
    width, height = map(float, picture.root.get("viewBox").split()[2:])
    stallscope("plot", "a.db", "--kind", kind, "-o", "out.PNG")
    png = Path("out.PNG").read_bytes()
    assert png.startswith(b"\x89PNG") and png[-8:-4] == b"IEND" and len(png) > 20000
    assert struct.unpack(">II", png[16:24]) == pytest.approx((2.5 * width, 2.5 * height), abs=2)

    stallscope("plot", "a.db", "--kind", kind, "-o", "out.pdf")
    printed = subprocess.run([need("pdftotext"), "-raw", "out.pdf", "-"], check=True,
                             capture_output=True, text=True).stdout
    assert printed.count("\f") == 1
    assert all("".join(text.split()) in "".join(printed.split()) for text in picture.texts)


@pytest.mark.parametrize("name, shown", [
    (b"</script><b>", "</script><b>"), (b"]]>&lt'\"%s%n", "]]>&lt'\"%s%n"), ("räum".encode(), "räum"),
    (b"\xff\x1b\n", r"\xff\x1b\x0a"), ("a\uffff".encode(), None), (b"long" * 5000, None)],
    ids=["markup", "quotes", "utf-8", "bytes", "noncharacter", "long"])
def test_names_stay_text(name, shown):
    scene = scenes.pausing()
    for table in "thread", "process":
        scene.db.execute(f"UPDATE {table} SET name = CAST(? AS TEXT)", [name])
    picture = Picture(scene.save("<b>.db"), "--kind", "timeline")
    assert picture.root.findall(".//{*}b") == []
    assert any(text.startswith("<b>.db: ") and len(text) < 200 for text in picture.texts)
    assert shown is None or f"{shown} 4122" in picture.texts
    for ending in "png", "pdf":
        stallscope("plot", "<b>.db", "--kind", "timeline", "-o", f"out.{ending}")


def test_errors_say_why_and_leave_files_alone():
    scenes.steady().save("calm.db")
    scenes.Scene(S, ["main"], []).save("empty.db")
    scenes.steady().save("named.svg")
    Path("old.svg").write_text("old")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    for status, words, arguments in [
            (2, "-o mmu.svg", "calm.db"),
            (2, "-o mmu.svg", "-o old.svg"),
            (2, ".svg, .png or .pdf", "calm.db -o a.jpg"),
            (2, "mmu, pauses", "calm.db --kind pie -o old.svg"),
            (2, "stw, runtime", "calm.db --curves best -o old.svg"),
            (2, "--window is for", "calm.db --window 1s -o old.svg"),
            (2, "only 2.00 s long", "calm.db --from 5s -o old.svg"),
            (1, "absent.db", "calm.db absent.db -o old.svg"),
            (1, "is a recording", "calm.db -o named.svg"),
            (1, "nowhere/a.svg", "calm.db -o nowhere/a.svg"),
            (1, "none of the curves", "calm.db --curves stw -o old.svg"),
            (1, "no source of pauses", "calm.db --kind pauses -o old.svg"),
            (1, "empty.db: it has no utilization curve", "calm.db empty.db -o old.svg"),
            (1, "neither threads nor pauses", "empty.db --kind timeline -o old.svg")]:
        assert words in error_line(stallscope("plot", *arguments.split(), status=status))
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


def test_a_time_axis_has_round_times_of_day(monkeypatch):
    monkeypatch.setenv("TZ", "IST-5:30")
    scene = scenes.pausing()
    # 14:03:05.250 in that zone.
    scene.db.execute("UPDATE recording SET clock_ns = start_ns, wall_ns = ?", [1767601985250 * MS])
    picture = Picture(scene.save("a.db"), "--kind", "pauses")
    assert any("14:03:05.250 to 14:03:09.250" in text for text in picture.texts)
    seconds = picture.axis(0, ("14:03:06", 0.75), ("14:03:08", 2.75))
    left, *_ = min(picture.boxes(SYNC), key=lambda box: box[2] - box[3])
    assert seconds(left) == pytest.approx(2.05, abs=0.01)


def test_a_timeline_at_a_time_shows_the_seconds_around_it():
    scenes.pausing().save("a.db")
    assert (Picture("a.db", "--kind", "timeline", "--at", "2s").texts
            == Picture("a.db", "--kind", "timeline", "--from", "0s").texts)
