"""The recorder and its disk: a limit on size, little room, slow syncs and a loss of power."""
import os
import random
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (MS, ORDINARY_USER, S, analyze, build_c, error_line, executable, preloading, query, record,
                     recorded_ns, stallscope, start_recording, variants, wait_until)
from noted import codes, figures

KIB = 1024
SECTOR = 512


@pytest.fixture
def busy(spawn):
    return spawn("sh", "-c", "while :; do :; done")


@pytest.mark.timed
def test_max_size_ends_an_attach(busy):
    record("-p", busy.pid, "-F", 5000, "--max-size", "300K")
    assert figures("ended.max-size") == [{"max_bytes": 300 * KIB}] and busy.poll() is None
    assert 200 * KIB < os.path.getsize("out.db") <= 300 * KIB
    assert analyze()["recording"]["complete"]


@pytest.mark.full
def test_max_size_holds_against_a_burst(spawn):
    """A recorder that has lagged takes a second's records at once."""
    target = spawn(build_c("convoy.c"), "mutex", "threads=8", "inside=2000", "outside=200", "ms=60000")
    recorder = start_recording(spawn, "-p", target.pid, "-F", 5000, "--budget", "off", "--call-graph",
                               "none", "--max-size", "256K")
    recorder.send_signal(signal.SIGSTOP)
    time.sleep(1)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(30) == 0
    assert os.path.getsize("out.db") <= 256 * KIB
    assert analyze()["recording"]["complete"] and "ended.max-size" in codes()


def test_max_size_leaves_a_launched_command_running(spawn):
    recorder = start_recording(spawn, "-F", 5000, "--max-size", "0.25MiB", "--", "sh", "-c",
                               "while [ ! -e stop ]; do :; done; exit 5")
    try:
        wait_until(lambda: query("SELECT complete FROM recording") == [(1,)], "the file to close")
        assert recorder.poll() is None
    finally:
        Path("stop").touch()
    assert recorder.wait(30) == 5


@pytest.mark.parametrize("size", ["", "G", "1X", "-1M", "1e9", "1.2.3M", "1GG", "0", "10K", "9" * 30])
def test_bad_sizes(size):
    assert "--max-size" in error_line(record("--max-size", size, "--", "true", status=2))


@pytest.fixture
def small_disk(spawn):
    """Makes a filesystem that only this path leads to."""
    def make(size_kib, free_kib):
        os.mkdir("small")
        script = f"mount -t tmpfs -o size={size_kib}k none small && echo ready && exec sleep 600"
        keeper = spawn("unshare", "--mount", "sh", "-c", script)
        assert keeper.stdout.readline() == "ready\n"
        inside = ["nsenter", "--mount", "--target", keeper.pid, "--wd"]
        path = Path(f"/proc/{keeper.pid}/cwd/small")
        (path / "other").write_bytes(bytes((size_kib - free_kib) * KIB))
        return path, lambda *arguments: spawn(*inside, executable(), "record", "-o", "small/out.db",
                                              *arguments, stderr=subprocess.PIPE)
    return make


def assert_ended_for_room(recorder, disk):
    _, errors = recorder.communicate(timeout=60)
    assert recorder.returncode == 0, errors
    assert sorted(os.listdir(disk)) == ["other", "out.db"]
    shutil.copy(disk / "out.db", ".")
    result = analyze()["recording"]
    assert result["complete"] and "ended.disk-full" in codes()
    return result


@pytest.mark.timed
@pytest.mark.root
@variants("size_kib, free_kib, left_kib", [(600, 600, 150), (65536, 700, 250)],
          ids=["small", "nearly-full"])
def test_it_ends_while_the_disk_has_room(small_disk, busy, size_kib, free_kib, left_kib):
    disk, start = small_disk(size_kib, free_kib)
    result = assert_ended_for_room(start("-p", busy.pid, "-F", 5000), disk)
    assert result["samples"] > 500 and busy.poll() is None
    assert shutil.disk_usage(disk).free >= left_kib * KIB


@pytest.mark.root
def test_it_ends_when_something_else_fills_the_disk(small_disk, busy):
    disk, start = small_disk(32768, 32768)
    recorder = start("-p", busy.pid)
    wait_until((disk / "out.db").exists, "the recording")
    (disk / "other").write_bytes(bytes(30000 * KIB))
    assert_ended_for_room(recorder, disk)
    assert shutil.disk_usage(disk).free > 2000 * KIB


@pytest.mark.timed
@pytest.mark.root
def test_a_disk_that_fills_between_two_commits(small_disk, busy):
    disk, start = small_disk(4096, 4096)
    recorder = start("-p", busy.pid)
    wait_until((disk / "out.db").exists, "the recording")
    with open(disk / "other", "ab", buffering=0) as other:
        while recorder.poll() is None:
            try:
                other.write(bytes(4096 * KIB))
            except OSError:
                time.sleep(0.001)
    errors = recorder.stderr.read()
    assert recorder.returncode == 1 and "free some space" in errors and "the target runs on" in errors
    for path in disk.glob("out.db*"):
        shutil.copy(path, ".")
    assert query("PRAGMA integrity_check") == [("ok",)] and busy.poll() is None


@pytest.mark.root
@pytest.mark.parametrize("free_kib", [0, 64, 200])
def test_no_room_runs_nothing(small_disk, free_kib):
    disk, start = small_disk(1024, free_kib)
    recorder = start("--", "touch", "ran")
    assert "free some space" in recorder.communicate(timeout=60)[1] and recorder.returncode == 125
    assert os.listdir(disk) == ["other"] and not os.path.exists("ran")


def spied_on(sync_ms=0):
    """Options for a recorder that writes to the folder `disk`."""
    os.mkdir("disk")
    return {"output": os.path.realpath("disk/out.db"), "env": preloading(
        "disk_spy.c", SPY_FOLDER=os.path.realpath("disk"), SPY_LOG="spy.log", SPY_SYNC_MS=str(sync_ms))}


def spy_log():
    with open("spy.log", "rb") as log:
        for line in iter(log.readline, b""):
            time_ns, operation, name, number, size = line.decode().split()
            yield int(time_ns), operation, name, int(number), log.read(int(size))


class Cached:
    """Something on a disk, with the changes to it that have not been synced."""

    def __init__(self, synced):
        self.synced, self.changes = synced, []

    def after_crash(self, is_kept):
        state = self.synced.copy()
        for change in self.changes:
            if is_kept():
                change(state)
        return state

    def sync(self):
        self.synced, self.changes = self.after_crash(lambda: True), []


class Disk:
    """Promises only what POSIX does: any sector, or change of a name, may be lost until a sync."""

    def __init__(self):
        self.folder, self.files = Cached({}), {}

    def name(self, new, old=None):
        file = self.files.pop(old) if old else Cached(bytearray())
        self.files[new] = file
        self.folder.changes.append(lambda names: (names.pop(old, None), names.update({new: file})))

    def apply(self, operation, name, number, data):
        def resize(content, size):
            content[size:] = bytes(max(0, size - len(content)))

        def put(content, offset, piece):
            resize(content, max(offset, len(content)))
            content[offset:offset + len(piece)] = piece

        if name not in self.files and name != ".":
            self.name(name)
        if operation == "sync":
            self.files.get(name, self.folder).sync()
        elif operation == "rename":
            self.name(data.decode(), name)
        elif operation == "unlink":
            del self.files[name]
            self.folder.changes.append(lambda names: names.pop(name, None))
        elif operation == "truncate":
            self.files[name].changes.append(lambda content: resize(content, number))
        else:
            self.files[name].changes += [
                lambda content, at=at: put(content, number + at, data[at:at + SECTOR])
                for at in range(0, len(data), SECTOR)]

    def crash(self, chance, folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, file in self.folder.after_crash(lambda: chance.random() < 0.5).items():
            share = chance.choice([0, 0.5, 0.98, 1])
            (folder / name).write_bytes(file.after_crash(lambda: chance.random() < share))


@pytest.mark.full
@pytest.mark.parametrize("crashes", [50, 1000])
def test_a_loss_of_power_costs_only_the_last_seconds(busy, crashes):
    record("-p", busy.pid, "--keep", "1s", "--duration", "4s", **spied_on())
    busy.kill()
    (start_ns,), = query("SELECT start_ns FROM recording", file="disk/out.db")
    log = list(spy_log())
    chance = random.Random(crashes)
    # Most entries are writes, and most that can go wrong does so just before the others.
    edges = [index - 1 for index, entry in enumerate(log) if entry[1] != "write"]
    moments = {*chance.choices(edges, k=crashes // 2), *chance.choices(range(len(log)), k=crashes // 2)}

    disk, left = Disk(), Path("left")
    for index, (time_ns, *entry) in enumerate(log):
        disk.apply(*entry)
        if index not in moments:
            continue
        disk.crash(chance, left)
        kept_ns = start_ns
        if (left / "out.db").exists():
            kept_ns = analyze("--only", "recording", file=left / "out.db")["recording"]["end_ns"]
            assert query("PRAGMA integrity_check", file=left / "out.db") == [("ok",)]
        assert time_ns - kept_ns < 3 * S

    disk.crash(chance, left)
    assert os.listdir(left) == ["out.db"]
    assert (left / "out.db").read_bytes() == Path("disk/out.db").read_bytes()


@pytest.mark.full
@pytest.mark.speed
def test_slow_syncs_do_not_hold_up_the_recorder(spawn, busy):
    recorder = start_recording(spawn, "-p", busy.pid, "--keep", "10s", "--duration", "2500ms", "-F",
                               4000, **spied_on(250))
    assert not analyze(file="disk/out.db")["recording"]["complete"]  # nor do they shut readers out
    assert recorder.wait(60) == 0
    assert sum(entry[1] == "sync" for entry in spy_log()) > 6
    assert query("SELECT count(*) FROM loss", file="disk/out.db") == [(0,)]
    # The main thread polls these, and a commit's four syncs would leave a gap of a second.
    (longest_ns,), = query("SELECT max(end_ns - start_ns) FROM thread_time", file="disk/out.db")
    assert longest_ns < 700 * MS


@pytest.mark.full
def test_a_signal_ends_the_wait_for_a_disk_that_never_answers(spawn):
    options = spied_on(600_000)
    recorder = spawn(executable(), "record", "-o", options.pop("output"), "-p", spawn("sleep", 60).pid,
                     stderr=subprocess.PIPE, **options)
    wait_until(lambda: os.path.exists("spy.log"), "the recorder to begin")
    recorder.terminate()
    assert "does not answer" in recorder.communicate(timeout=30)[1] and recorder.returncode == 1
    assert os.listdir("disk") == []


@variants("spoil, cause", [
    (lambda: os.rename("here/out.db", "moved.db"), "moved or deleted"),
    (lambda: os.rename("here", "there"), "moved or deleted"),
    (lambda: os.unlink("here/out.db"), "moved or deleted"),
    (lambda: os.chmod("here", 0o555), "Permission denied"),
    (lambda: os.truncate("here/out.db", 0), "something else has changed it"),
], ids=["moved", "folder-moved", "deleted", "folder-closed", "truncated"], quick=2)
def test_a_live_file_that_is_meddled_with(spawn, spoil, cause):
    os.mkdir("here")
    os.chmod("here", 0o777)
    target = spawn("sleep", 60, **ORDINARY_USER)
    recorder = start_recording(spawn, "-p", target.pid, output="here/out.db", **ORDINARY_USER)
    wait_until(lambda: recorded_ns("here/out.db") > 0, "a commit")
    spoil()
    line = recorder.communicate(timeout=30)[1].splitlines()[-1]
    assert recorder.returncode == 1 and cause in line and "space" not in line
    if os.path.exists("here"):
        os.chmod("here", 0o777)


def test_a_limit_on_file_size_is_named(busy):
    result = record("-p", busy.pid, "-F", 5000, status=1,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)))
    assert "ulimit -f" in result.stderr and "space" not in result.stderr


@pytest.mark.parametrize("arguments, status, words", [
    (["--metrics", "nowhere/m.prom"], 125, "--metrics: cannot write nowhere/m.prom"),
    (["--metrics", "."], 125, "--metrics: cannot write .: Is a directory"),
    (["--metrics", ""], 125, "--metrics: cannot write"),
    (["--metrics", "./a.db", "-o", "a.db"], 2, "--metrics names the recording"),
    (["-o", "x" * 250], 125, "shorter name"),
])
def test_errors_blame_what_is_wrong(arguments, status, words):
    line = error_line(stallscope("record", *arguments, "--", "touch", "ran", status=status))
    assert words in line and " -o" not in line and os.listdir() == []


def test_reading_a_log_names_the_temporary_folder():
    Path("log").write_text("start,end\n1,2\n")
    result = stallscope("analyze", "log", status=1, env={**os.environ, "TMPDIR": "nowhere"})
    assert "TMPDIR" in error_line(result)
