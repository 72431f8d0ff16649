"""`import` of several files, and of a JVM's rotated logs."""
import gzip
import itertools
import random
import subprocess
from pathlib import Path

import pytest

from harness import MS, S, error_line, query, stallscope, variants
from importing import imported, readings, write
from noted import codes, figures
from test_import_logs import EVENTLOG
from toolchains import java_command

PER_FILE = 6


class Jvm:
    """Writes the log of a JVM that collects about every second, as lists of lines for each collection."""

    def __init__(self, style, seed=0, born_s=0):
        self.style, self.born_s, self.random = style, born_s, random.Random(seed)
        self.collections, self.end_ms = [], 0
        for number in range(4 * PER_FILE):
            before_ms, length_ms = self.end_ms, self.random.randint(5, 90)
            self.end_ms += self.random.randint(700, 1300)
            self.collections.append(self.collection(number, before_ms, length_ms))

    def date(self, time_ms):
        seconds = self.born_s + time_ms // 1000
        return f"2024-01-31T12:{seconds // 60:02}:{seconds % 60:02}.{time_ms % 1000:03}"

    def stamp(self, time_ms):
        date, uptime = f"[{self.date(time_ms)}+0000]", f"[{time_ms / 1000:.3f}s]"
        return {"time": date, "time,uptime": date + uptime}.get(self.style, uptime)

    def collection(self, number, before_ms, length_ms):
        start_ms = self.end_ms - length_ms
        if self.style in ("jdk7", "jdk8"):
            return [f"{start_ms / 1000:.3f}: [GC 9K->1K(99K), {length_ms / 1000:.7f} secs]\n"]
        if self.style == "openj9":
            interval_ms, self.start_ms = start_ms - getattr(self, "start_ms", 0), start_ms
            return [f'<exclusive-start timestamp="{self.date(start_ms)}" intervalms="{interval_ms}.000" />\n'
                    f'<exclusive-end timestamp="{self.date(self.end_ms)}" durationms="{length_ms}.000" />\n']
        end = self.stamp(self.end_ms)
        work = [f"{self.stamp(start_ms)}[gc,start] GC({number}) Pause Young (A)\n",
                f"{end}[gc] GC({number}) Pause Young (A) 9M->1M(99M) {length_ms - 1}.000ms\n"]
        if self.style == "jdk11":
            return [*work, f"{end}[safepoint] Total time for which application threads were stopped: "
                           f"{length_ms / 1000:.7f} seconds\n"]
        return [*(work if self.style != "safepoints" else []),
                f'{end}[safepoint] Safepoint "G1Collect", Time since last: {(start_ms - before_ms) * MS} ns, '
                f"Reaching safepoint: 1000 ns, At safepoint: 1 ns, Total: {length_ms * MS} ns\n"]

    def files(self, overlap=0):
        """Oldest first. Each begins with the last line of a collection, as a file may."""
        lines = list(itertools.chain(*self.collections))
        size = len(lines) // 4
        edges = [0, size - 1, 2 * size - 1, 3 * size - 1, len(lines)]
        texts = ["".join(lines[max(start - overlap, 0):end]) for start, end in zip(edges, edges[1:])]
        if self.style == "jdk8":
            header = ("OpenJDK 64-Bit Server VM (25.1) for linux-amd64 JRE (1.8.0), built on Oct  4 2020\n"
                      "CommandLine flags: -XX:NumberOfGCLogFiles=4\n")
            return [(f"2024-01-31 12:00:0{n} GC log file created gc.log.{n}\n" if n else "") + header + text +
                    f"2024-01-31 12:00:0{n + 1} GC log file has reached the maximum size. Saved as gc.log.{n}\n"
                    for n, text in enumerate(texts)]
        banner = {"openj9": f'<initialized id="1" timestamp="{self.date(4)}" />\n', "jdk7": "",
                  "safepoints": ""}.get(self.style, f"{self.stamp(4)}[gc] Using G1\n")
        return [banner + texts[0], *texts[1:]]


def import_texts(texts, joined):
    names = [write("".join(texts))] if joined else [write(text, f"gc.log.{n}") for n, text in enumerate(texts)]
    stallscope("import", *names, "-o", "out.db", "--force")


def runs():
    """The pause rows of each run, from its first."""
    rows = query("SELECT process_id, start_ns - min(start_ns) OVER (PARTITION BY process_id), end_ns - start_ns"
                 " FROM pause ORDER BY 1, 2, 3")
    return sorted([row[1:] for row in run] for _, run in itertools.groupby(rows, lambda row: row[0]))


def covered():
    return [length for length, in query("SELECT end_ns - start_ns FROM coverage ORDER BY start_ns")]


STYLES = ["uptime", "jdk8", "openj9", "jdk11", "safepoints", "time", "time,uptime", "jdk7"]


@pytest.mark.parametrize("joined", [False, True])
@variants("style", STYLES, quick=3)
@pytest.mark.parametrize("orders", [
    [(3, 2, 0, 1), (0, 2, 1, 3)], pytest.param(list(itertools.permutations(range(4))), marks=pytest.mark.full)])
def test_rotated_files_are_one_run_in_any_order(style, joined, orders):
    files = Jvm(style).files()
    import_texts(files, joined=True)
    want = runs(), covered(), codes()
    assert len(want[0]) == len(want[1]) == 1 and len(want[0][0]) >= 4 * PER_FILE
    for order in orders:
        import_texts([files[n] for n in order], joined)
        assert (runs(), covered(), codes()) == want, order


@pytest.mark.parametrize("joined", [False, True])
@variants("style", STYLES)
def test_what_comes_twice_counts_once(style, joined):
    files = Jvm(style).files()
    import_texts(files, joined=True)
    want = runs(), covered()
    for texts in [files[2], *files, files[1]], Jvm(style).files(overlap=4)[::-1]:
        import_texts(texts, joined)
        assert (runs(), covered()) == want


def import_parts(lines, parts):
    import_texts(["".join(lines[start:end]) for start, end in parts], joined=True)


@pytest.mark.parametrize("style, parts", [
    ("jdk7", [(6, 9), (10, 24), (3, 7), (9, 13), (0, 3)]),  # each hides an edge where the other has pauses
    ("jdk7", [(0, 6), (9, 23), (6, 10), (20, 24)]),
    ("uptime", [(0, 7), (8, 72), (3, 12)]),
])
def test_tiny_files_that_overlap_lose_no_pause(style, parts):
    lines = list(itertools.chain(*Jvm(style).collections))
    import_texts(lines, joined=True)
    want = runs(), covered(), codes()
    import_parts(lines, parts)
    assert (runs(), covered(), codes()) == want


def test_short_pauses_that_three_files_share_count_once():
    lines = [f"{n}.000: [GC 9K->1K(99K), 0.000{n:02}00 secs]\n" for n in range(1, 21)]
    import_texts(["".join(lines[start:end]) for start, end in [(0, 10), (3, 14), (6, 20)]], joined=False)
    assert list(map(len, runs())) == [20]


@variants("style", STYLES)
@pytest.mark.parametrize("trials", [8, pytest.param(200, marks=pytest.mark.full)])
def test_files_cut_anywhere_give_the_whole_log_or_say_why_not(style, trials):
    def lengths():
        return {length for run in runs() for _, length in run}

    jvm, dice = Jvm(style), random.Random(style)
    lines = list(itertools.chain(*jvm.collections[:12]))
    import_texts(lines, joined=True)
    want, want_lengths = runs(), lengths()
    for _ in range(trials):
        edges = [0, *sorted(dice.sample(range(1, len(lines)), dice.randint(1, 5))), len(lines)]
        parts = [(max(start - dice.randint(0, 4), 0), end) for start, end in zip(edges, edges[1:])]
        dice.shuffle(parts)
        import_parts(lines, parts)
        assert lengths() == want_lengths, parts
        assert runs() == want or "jvm-log.doubtful-runs" in codes(), parts


@variants("style, joined", [
    case for case in itertools.product(STYLES, [False, True])
    if case != ("jdk7", True)], quick=8)  # in that case nothing tells it from a quiet time
def test_a_missing_file_is_a_gap(style, joined):
    files = Jvm(style).files()
    for order in (0, 1, 3), (3, 0, 1):
        import_texts([files[n] for n in order], joined)
        assert len(runs()) == 1 and len(covered()) == 2
        gap, = figures("jvm-log.gaps")
        assert gap["gaps"] == 1 and gap["gap_s"] == pytest.approx(PER_FILE + 0.5, abs=1.5)
        assert query("SELECT DISTINCT evidence FROM coverage") == [("lower-bound",)]


@pytest.mark.parametrize("joined", [False, True])
@variants("style", ["uptime", "time,uptime", "time", "openj9"], quick=2)
def test_restarts_stay_apart_among_rotated_files(style, joined):
    first, second = Jvm(style, 1).files(), Jvm(style, 2, born_s=30).files()
    want = []
    for files in first[1:], second:
        import_texts(files, joined=True)
        want += runs()
    import_texts([second[3], first[2], second[0], first[3], second[2], first[1], second[1]], joined)
    assert runs() == sorted(want) and "jvm-log.gaps" not in codes()
    assert style != "time,uptime" or "jvm-log.doubtful-runs" not in codes()


def test_restarts_with_their_banners_raise_no_doubt():
    import_texts(Jvm("uptime", 1).files() + Jvm("uptime", 2).files(), joined=True)
    assert len(runs()) == 2 and "jvm-log.doubtful-runs" not in codes()


def test_each_file_may_be_saved_its_own_way():
    files = Jvm("uptime").files()
    import_texts(files, joined=True)
    want = runs()
    names = [write("", "gc.log"), write(gzip.compress(files[1].encode()), "gc.log.1.gz"),
             write(files[3].replace("\n", "\r\n").encode("utf-16"), "gc.log.3"),
             write(files[0][:-1], "gc.log.0"), "-", "gc.log.3", write("hello\n", "README")]
    result = stallscope("import", *names, "-o", "out.db", "--force", input=files[2])
    assert runs() == want and "README holds no record" in result.stderr


def test_a_log_too_long_for_memory_is_put_in_order():
    lines = [f"[{n}.500s][gc] GC({n}) Pause Young (A) 9M->1M(99M) 5.000ms\n" for n in range(1, 70001)]
    import_texts(["".join(lines[40000:]), "".join(lines[:50000])], joined=True)
    assert query("SELECT count(*), count(DISTINCT start_ns), max(process_id) FROM pause") == [(70000, 70000, 1)]


def test_eventlogs_in_several_files_are_several_runs():
    stallscope("import", write(EVENTLOG[:-55], "a"), write(EVENTLOG, "b"), "-o", "out.db")
    assert sorted(map(len, runs())) == [1, 2]


def test_tables_in_several_files_are_one():
    first, second = write("time,load\n1,5\n2,6", "a.csv"), write("time,load\n3,7\n", "b.csv")
    stallscope("import", first, second, "-o", "out.db")
    assert readings("load") == [(1 * S, 5), (2 * S, 6), (3 * S, 7)]


@pytest.mark.parametrize("first, second, words", [
    ("time,load\n1,5\n", "load,time\n7,3\n", "import b: its columns"),
    ("[1.000s] GC(7) Pause Young 1.000ms\n", "time,load\n1,5\n", "import b: it is not of the kind"),
    ("[1.000s] GC(7) Pause Young 1.000ms\n", None, "import b: No such file"),
    ("api 41 1.000000: 1000 cpu-clock:\n\t1200 main (/srv/api)\n\n", None, "import b: No such file"),
])
def test_files_that_do_not_go_together_are_refused(first, second, words):
    names = [write(first, "a"), write(second, "b") if second else "b"]
    assert words in error_line(stallscope("import", *names, "-o", "out.db", status=1))
    assert not Path("out.db").exists()


def test_no_input_is_overwritten():
    stallscope("import", write("start,end\n1,2\n", "a"), write("start,end\n3,4\n", "b"), "-o", "b", "--force", status=2)
    assert Path("b").read_text() == "start,end\n3,4\n"


@pytest.mark.full
@pytest.mark.parametrize("collector", ["G1", "Z"])
def test_a_real_jvms_rotated_files_give_what_its_whole_log_does(collector):
    Path("logs").mkdir()
    log = "-Xlog:gc*,safepoint:file={}:uptimenanos,tags:filecount={}"
    command = java_command("Safepoints.java", "-Xmx64m", f"-XX:+Use{collector}GC", log.format("whole.log", 0),
                           log.format("logs/gc.log", "999,filesize=4k"))
    assert subprocess.run([*command, "churn", "100"], capture_output=True).returncode == 7
    names = sorted(Path("logs").iterdir())
    names = names[len(names) // 2:] + names[:len(names) // 2]
    imported(Path("whole.log").read_bytes())
    want = runs()
    assert len(names) > 2 and len(want) == 1
    for joined in False, True:
        import_texts([name.read_text() for name in names], joined)
        assert runs() == want and "jvm-log.gaps" not in codes()
