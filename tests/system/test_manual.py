"""Runs the commands and queries of the README, the manual and --help, and follows their links.

It also checks that the manual shows real output, and leaves out no option, JSON key or view.
"""
import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
import recordings
from harness import (SOURCE, analyze, executable, need, need_bpf, query, record, stallscope, wait_until,
                     watched_ms)
from servers import running
from test_analyze import keys_of
from test_frozen import by_signal
from test_watch import logged, stall, start_watching

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
EXAMPLE = SOURCE / "examples" / "late_thread.c"
SERVICE = """
void wait_for_threads(void) { for (int i = 0; i < 1000000; i++) {} }
void collect(void) { wait_for_threads(); }
int main(void) { collect(); }
"""
GCTRACE = "".join(
    f"gc {n} @{n}.000s 1%: 0.5+2+1.5 ms clock, 1+0/1/0+3 ms cpu, 4->4->1 MB, 5 MB goal, 2 P\n"
    for n in range(1, 6))
GC_LOG = "".join(
    f"[{n}.000s][info][gc] GC({n}) Pause Young (Normal) (G1 Evacuation Pause) 24M->4M(256M) 3.5ms\n"
    for n in range(1, 6))
PERF_SCRIPT = "api 41 [000] 7.000100: 1001001 cpu-clock:\n\t401000 serve+0x10 (/srv/api)\n\n"

# What a reader would put in for their own service, or would wait for.
STAND_INS = [
    (r"\bsudo (--\S+ )?", ""),
    (r"\bbuild/stallscope\b", "stallscope"),
    (r"(-p|--pid) (PID|\d+)\S*", r"\1 $TARGET"),
    (r"--(name|cgroup|unit) \S+", "-p $TARGET"),  # those would match processes that are not ours
    (r" --duration \S+", ""),
    (r"\$run\b", "1"),
    (r"(\w+)-\*\.db", r"\g<1>1.db \g<1>2.db"),
    (r"\bstallscope record ", "stallscope record --force --duration 200ms "),
    (r"\bstallscope watch ", f"stallscope watch --duration {watched_ms(2000)}ms --pause collect "),
    (r"(?<=--pause )\S+", "collect"),
    (r"(?<=--sync )\S+", "wait_for_threads"),
    (r"( record .* -- ).*", r"\1./service"),
    (r"(?<=--from )\S+", "0.5s"),
    (r"(?<=--at )\S+", "1s"),
    (r"(?<=--to )\S+", "1.5s"),
    (r"^perf script[^|]*\|", "cat perf.txt |"),
    (r"\| (?!stallscope).*", ""),
]


def blocks(language):
    for page in PAGES:
        for name, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
            if re.fullmatch(language, name):
                yield page.name, text


def commands_in(text):
    pattern = r"^ *(?:\$ )?((?:sudo (?:--\S+ )?|perf script[^|\n]*\| )?(?:build/)?stallscope [a-z]+\b.*)"
    lines = re.findall(pattern, text.replace("\\\n", ""), re.M)
    return [re.split(r"  +", line)[0] for line in lines if "[OPTION" not in line]


def documented_commands():
    found = [line for _, text in blocks("sh|console|") for line in commands_in(text)]
    page = (SOURCE / "docs" / "stallscope.1").read_text().partition(".EX\n")[2]
    return sorted({*found, *commands_in(page.replace("\\-", "-").replace("\\(aq", "'"))})


@pytest.fixture(scope="module")
def samples():
    """A folder with the example program, a recording of it, a copy that outlasts any attach, and a brief
    program to launch."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "service.c").write_text(SERVICE)
        Path(folder, "endless.c").write_text(EXAMPLE.read_text().replace("i <= 20", "i <= 2000"))
        for source, level in [(EXAMPLE, "-O2"), (Path("endless.c"), "-O2"), (Path("service.c"), "-O0")]:
            subprocess.run([need("gcc"), level, "-pthread", source, "-o", source.stem], cwd=folder,
                           check=True)
        record("--pause", "collect", "--sync", "wait_for_threads", "--", "./late_thread", cwd=folder)
        yield Path(folder)


def lay_out_inputs(command, samples):
    shutil.copy(samples / "service", ".")
    for name in {"stallscope-1.db", *re.findall(r"(?<!-o )(?<!\S)\w+\.db\b", command)}:
        shutil.copy(samples / "out.db", name)
    (wall_ns,), = query("SELECT wall_ns + start_ns - clock_ns FROM recording", file="stallscope-1.db")
    rows = "".join(f"{wall_ns / 1e9 + n / 10:.3f},{10 * n},{5 * n}\n" for n in range(1, 19))
    texts = {"gc.log": GC_LOG, "gctrace.txt": GCTRACE, "perf.txt": PERF_SCRIPT,
             "pauses.txt": "100 5\n900 20\n", "load.csv": "time,load,cpu\n" + rows}
    texts["table.csv"] = texts["slow.csv"] = texts["load.csv"]
    os.symlink(SOURCE / "docs", "docs")
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("gc.log.gz").write_bytes(gzip.compress(GC_LOG.encode()))


def run_as_written(command, samples, spawn):
    for written, meant in STAND_INS:
        command = re.sub(written, meant, command)
    lay_out_inputs(command, samples)
    environment = {**os.environ, "PATH": f"{executable().parent}:{os.environ['PATH']}",
                   "TARGET": str(spawn(samples / "endless").pid if "$TARGET" in command else "")}
    result = subprocess.run(["bash", "-o", "pipefail", "-c", command], env=environment, text=True,
                            errors="replace", capture_output=True, timeout=100)
    assert result.returncode in ((0, 3) if "--fail-if" in command else (0,)), (command, result.stderr)
    written = re.search(r"(?:-o|--metrics) (\S+)", command)
    assert os.path.getsize(written[1]) if written else result.stdout or result.stderr


@pytest.mark.parametrize("command", documented_commands())
def test_documented_command(command, samples, spawn):
    run_as_written(command, samples, spawn)


@pytest.mark.full
def test_examples_in_help(samples, spawn):
    names = re.findall(r"^  ([a-z]+)  +\w", stallscope("--help").stdout, re.M)
    assert len(names) == 9
    for name in names:
        examples = commands_in(stallscope(name, "--help").stdout.partition("Examples:")[2])
        assert examples, name
        for command in examples:
            for path in Path().iterdir():
                path.unlink()
            run_as_written(command, samples, spawn)


@pytest.mark.root
def test_documented_queries(samples):
    queries = list(blocks("sql"))
    assert queries
    for page, sql in queries:
        result = subprocess.run([need("sqlite3"), "-bail", samples / "out.db", sql], text=True,
                                capture_output=True, check=True)
        assert result.stdout, (page, sql)


# The stored recordings on which each page's console blocks were run, in the order of the blocks.
SHOWN = {"README.md": ["bpf-redis-fsync"],
         "investigating.md": ["bpf-redis-keys", "bpf-shop-mmap-lock", "bpf-node-exec-sync", "quota-reached",
                              "ghc-unsafe-call", "go-growing-heap"],
         "verdict.md": ["bpf-redis-keys"], "spikes.md": ["bpf-redis-keys"], "mmu.md": ["ghc-unsafe-call"],
         "convoys.md": ["growing-list"], "memory.md": ["mmap-contention"], "knee.md": ["pool-retrying"],
         "compare.md": ["growing-list", "short-list"]}


def last_command(block):
    """The arguments of a console block's last command, and the output that is shown for it."""
    command, _, shown = block.rpartition("$ ")[2].partition("\n")
    return shlex.split(command.partition("stallscope ")[2]), shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_shown_output_is_what_is_printed(page):
    """Line for line and figure for figure. A line of three dots stands for any lines."""
    stored = list(SHOWN.get(page.name, []))
    for arguments, shown in [last_command(text) for name, text in blocks("console") if name == page.name]:
        if arguments[0] == "watch":
            continue  # it takes a live server: see the next test
        for file in [word for word in arguments if word.endswith(".db")]:
            recordings.unpack(stored.pop(0))
            os.replace("out.db", file)
        printed = stallscope(*arguments, env={**os.environ, "TZ": "UTC", "COLUMNS": "100"}).stdout
        pattern = "".join(r"(?:.*\n)*?" if line == "..." else re.escape(line) + r"\n" for line in shown.splitlines())
        assert re.match(pattern, printed), (shown, printed)
    assert stored == []


def test_no_output_is_shown_outside_console_blocks():
    assert [(name, text) for name, text in blocks("(?!console).*") if re.search(r"^(\$ |\d\. )", text, re.M)] == []


@pytest.mark.timed
def test_shown_lines_of_watch_are_what_is_printed(spawn):
    def outline(line):
        """Without its time and figures, or the frames that differ between builds of Redis and libc."""
        line = re.sub(r" in .*debugCommand.*", " in debugCommand", " ".join(line.split()[1:]))
        return re.sub(r"[\d.]+( m?s\b)?", "#", line)

    def told():
        return {outline(line) for line in logged("log").splitlines()}

    need_bpf()
    shown, = [shown for arguments, shown in (last_command(text) for _, text in blocks("console"))
              if arguments[0] == "watch"]
    sleep, hang, its_end = map(outline, shown.splitlines())
    with running("redis") as redis, redis.load(1000):
        start_watching(spawn, "-p", redis.pid, "-o", "log", "--engine", "bpf")
        time.sleep(0.5)
        stall(redis, 0.2)
        wait_until(lambda: sleep in told(), sleep)
        with by_signal(redis.pid):
            wait_until(lambda: hang in told(), hang)
        wait_until(lambda: its_end in told(), its_end)


def undocumented(result):
    return keys_of(result) - set(re.findall(r"`([\w-]+)`", (SOURCE / "docs" / "json.md").read_text()))


def test_every_json_key_of_the_stored_recordings_is_documented():
    missing = set()
    for name in recordings.MAKERS:
        recordings.unpack(name)
        missing |= undocumented([analyze(), analyze("--only", "load,timeline,flames")])
    assert missing == set()


def test_every_json_key_of_compare_and_doctor_is_documented():
    recordings.unpack("ghc-unsafe-call")
    os.replace("out.db", "before.db")
    recordings.unpack("ghc-safe-call")
    for arguments in ["compare", "before.db", "out.db"], ["doctor", "-p", os.getpid()]:
        assert undocumented(json.loads(stallscope(*arguments, "--format", "json").stdout)) == set()


def test_every_view_is_documented_with_its_columns(samples):
    rows = {re.findall(r"`(\w+)`", line)[0]: re.findall(r"`(\w+)`", line)[1:]
            for line in (SOURCE / "docs" / "schema.md").read_text().splitlines() if line.startswith("| `")}
    views = {}
    for view, column in query("SELECT v.name, c.name FROM sqlite_schema v, pragma_table_info(v.name) c "
                              "WHERE v.type = 'view' ORDER BY c.cid", file=samples / "out.db"):
        views.setdefault(view, []).append(column)
    assert rows == views


def test_every_option_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    for name in re.findall(r"^  ([a-z]+)  +\w", stallscope("--help").stdout, re.M):
        for spellings in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", stallscope(name, "--help").stdout, re.M):
            assert "--help" in spellings or any(re.search(rf"[` ]{one}(?![\w-])", manual)
                                                for one in spellings if one), (name, spellings)


def test_the_manual_is_short_enough_to_read():
    assert sum(len(page.read_text().split()) for page in PAGES) < 20_000


def test_every_page_that_the_tree_names_exists():
    files = [path for path in SOURCE.iterdir() if path.is_file()]
    for folder in ".ci", "analyzers", "contrib", "docs", "examples", "profiler", "schema", "tests", "tools":
        files += [path for path in (SOURCE / folder).rglob("*") if path.is_file()]
    named = {(path.name, name.decode()) for path in files
             for name in re.findall(rb"(?<![\w-])docs/([\w-]+\.md)", path.read_bytes())}
    assert named
    assert [(path, name) for path, name in named if not (SOURCE / "docs" / name).exists()] == []


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose, re.M)]


def test_links_lead_somewhere_and_every_page_is_in_the_readme():
    for page in [*PAGES, SOURCE / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
