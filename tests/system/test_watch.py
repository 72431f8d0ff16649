"""`watch`, and what else follows spikes while recording, against what a client of Redis measured."""
import datetime
import fcntl
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import (MS, S, analyze, error_line, executable, json_lines, need, need_bpf, query,
                     stallscope, start_recording, variants, wait_until, with_engine)
from noted import subjects
from planted import timed_ask
from servers import running
from test_frozen import by_signal

LINE = r"(\S+) +([\d.]+) (ms|s)( so far| or more)?  redis-server\[\d+\](?:, \d+ requests?)?: (.*)"


@pytest.fixture
def redis():
    need_bpf()
    with running("redis") as server:
        yield server


def start_watching(spawn, *arguments, **options):
    watcher = spawn(executable(), *with_engine(["watch", *arguments], options), stderr=subprocess.PIPE, **options)
    assert any("watching for spikes" in line for line in watcher.stderr)
    return watcher


def finish(watcher, status=0):
    watcher.terminate()
    output, errors = watcher.communicate(timeout=30)
    assert watcher.returncode == status, errors
    return output, errors


def stall(server, seconds):
    return timed_ask(server, f"DEBUG SLEEP {seconds}\r\n", "OK\r\n")


def length_ns(span):
    return span["end_ns"] - span["start_ns"]


def during(planted, spikes):
    """The others are the machine's own."""
    return [spike for spike in spikes
            if min(spike["end_ns"], planted["end_ns"]) - max(spike["start_ns"], planted["start_ns"])
            > length_ns(spike) / 2]


def assert_is(spike, planted, load):
    longest_ns = max(length_ns(one) for one in [planted, *during(planted, load.requests)])
    assert length_ns(spike) == pytest.approx(longest_ns, rel=0.1, abs=10 * MS)


def logged(path):
    return Path(path).read_text() if Path(path).exists() else ""


@pytest.mark.timed
@variants("engine", ["bpf", "perf"])
def test_each_spike_is_told_once_and_a_hang_while_it_lasts(spawn, redis, engine):
    with redis.load(1000) as load:
        watcher = start_watching(spawn, "-p", redis.pid, "--format", "json", "-o", "log", "--engine", engine)
        time.sleep(0.5)
        planted = []
        for seconds in 0.1, 0.3, 0.15:
            planted.append(stall(redis, seconds))
            time.sleep(0.2)
        with by_signal(redis.pid):
            frozen = {"start_ns": time.monotonic_ns()}
            wait_until(lambda: "goes-on" in logged("log"), "word of the hang")
            frozen["end_ns"] = time.monotonic_ns()
        wait_until(lambda: [one for one in during(frozen, json_lines(logged("log"))) if one["state"] == "ended"],
                   "word of its end")
        assert finish(watcher)[0] == ""
    lines = json_lines(logged("log"))
    for one in planted:
        spike, = during(one, lines)
        assert_is(spike, one, load)
        assert (spike["state"], spike["pid"], spike["name"]) == ("ended", redis.pid, "redis-server")
        assert any("debugCommand" in step["stack"] for step in spike["path"] if step["stack"])
        began_s = (time.time_ns() - time.monotonic_ns() + one["start_ns"]) / S
        assert datetime.datetime.fromisoformat(spike["time"]).timestamp() == pytest.approx(began_s, abs=0.02)
    *so_far, whole = during(frozen, lines)
    assert [one["state"] for one in so_far] == ["goes-on"] and whole["cause"]["code"] == "cause.frozen"
    assert_is(whole, frozen, load)


@pytest.mark.full
def test_text_follows_a_rotated_log_and_kill_9_leaves_nothing_else(spawn, redis):
    Path("scratch").mkdir()
    Path("scratch/log").write_text("earlier\n")
    with redis.load(1000):
        watcher = start_watching(spawn, "-p", redis.pid, "-o", "log", cwd="scratch",
                                 env={**os.environ, "TMPDIR": os.path.abspath("scratch")})
        time.sleep(0.3)
        for name in "log.1", "log.2":
            planted = stall(redis, 0.2)
            wait_until(lambda: "debugCommand" in logged("scratch/log"), "a line")
            os.rename("scratch/log", f"scratch/{name}")
        watcher.kill()
        watcher.wait()
    assert set(os.listdir("scratch")) - {"log"} == {"log.1", "log.2"}
    assert logged("scratch/log.1").startswith("earlier\n")
    (_, length, unit, _, cause), = [told for told in re.findall(LINE, logged("scratch/log.2"))
                                    if "debugCommand" in told[-1]]
    assert unit == "ms" and float(length) * MS == pytest.approx(length_ns(planted), rel=0.1)
    assert "timer" in cause


def test_ends_when_its_reader_does(spawn):
    watcher = start_watching(spawn, "-p", spawn("sleep", 60).pid)
    watcher.stdout.close()
    assert watcher.wait(30) == 0


@pytest.mark.full
def test_blocked_output_loses_no_spike(spawn, redis):
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    with redis.load(1000), open(reader) as lines:
        watcher = start_watching(spawn, "-p", redis.pid, "--format", "json", stdout=writer)
        os.close(writer)
        planted = []
        for _ in range(3):
            time.sleep(1)
            planted.append(stall(redis, 0.1))
        watcher.terminate()
        told = json_lines(lines.read())
    assert watcher.wait(30) == 0
    assert [len(during(one, told)) for one in planted] == [1, 1, 1]


@pytest.mark.full
def test_lines_that_cannot_be_written_are_counted(spawn, redis):
    with redis.load(1000):
        watcher = start_watching(spawn, "-p", redis.pid, "-o", "/dev/full")
        time.sleep(0.5)
        stall(redis, 0.1)
        assert any("warning: cannot write /dev/full" in line for line in watcher.stderr)
        assert "could not be written to /dev/full" in finish(watcher, status=1)[1]


@pytest.mark.full
def test_goes_on_through_a_restart(spawn):
    need_bpf()
    name = f"shop-{os.getpid()}"
    watcher, planted = start_watching(spawn, "--name", name, "--format", "json"), []
    for _ in range(2):
        with running("redis", ["sh", "-c", f'ln -s "$0" redis-{name}; ln -s redis-{name} {name}; exec ./{name} "$@"']) \
                as server, server.load(1000):
            time.sleep(2)
            planted.append({**stall(server, 0.2), "pid": server.pid})
    told = json_lines(finish(watcher)[0])
    assert [[spike["pid"] for spike in during(one, told)] for one in planted] == [[one["pid"]] for one in planted]


@pytest.mark.parametrize("arguments, status, words", [
    (["--format", "xml"], 2, "text, json"), (["--keep", "1s"], 2, "--keep"),
    (["-o", "nowhere/log"], 1, "nowhere/log"), (["-o", "recording"], 1, "is a recording"),
    (["-o", "old.db"], 1, "--force")])
def test_refusals(arguments, status, words):
    Path("recording").write_bytes(b"SQLite format 3\0")
    Path("old.db").touch()
    assert words in error_line(stallscope("watch", "-p", os.getpid(), *arguments, status=status))


def test_a_recording_is_kept_only_if_it_is_named():
    stallscope("watch", "--", "sh", "-c", "exit 7", status=7)
    assert os.listdir() == []
    stallscope("watch", "-o", "out.db", "--", "true")
    assert analyze()["recording"]["complete"]


def metric_values(path):
    text = Path(path).read_text()
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)
    return {name: float(value) for name, value in
            re.findall(r"^stallscope_(\S+) (\S+)$", re.sub(r'target="\w+",?', "", text), re.M)}


@pytest.mark.full
@pytest.mark.parametrize("trigger", [[], ["--trigger", "spike>250ms"]], ids=["no-trigger", "trigger"])
def test_flight_recorder_keeps_and_counts_a_spike(spawn, redis, trigger):
    with redis.load(1000) as load:
        recorder = start_recording(spawn, "-p", redis.pid, "--keep", "1s", "--metrics", "out.prom", *trigger)
        time.sleep(0.5)
        planted = stall(redis, 0.4)
        wait_until(lambda: query("SELECT 1 FROM expiry WHERE start_ns > ?", planted["end_ns"]), "later detail to go")
        finish(recorder)
    result = analyze()
    spike, = during(planted, result["spikes"])
    assert_is(spike, planted, load)
    assert "debugCommand" in spike["cause"]["text"]
    assert subjects("trigger.held") == trigger[1:]

    values = metric_values("out.prom")
    assert values["spike_seconds_count{}"] - values['spike_seconds_bucket{le="0.25"}'] == 1
    assert values['spikes_total{cause="timer"}'] == 1 and values["spike_ongoing_seconds{}"] < 0.25
    lengths = [length_ns(one) for one in [planted, *during(result["recording"], load.requests)]]
    assert values["request_seconds_count{}"] == pytest.approx(len(lengths), rel=0.02)
    assert values["request_seconds_count{}"] - values['request_seconds_bucket{le="0.25"}'] == \
        pytest.approx(sum(ns > 250 * MS for ns in lengths), abs=1)


def resident_bytes(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.full
@pytest.mark.speed
def test_soak_levels_off_and_loses_nothing(spawn, redis):
    with redis.load(2000):
        watcher = start_watching(spawn, "-p", redis.pid, "--format", "json", "-o", "log")
        planted, memory = [], []
        for _ in range(200):
            time.sleep(2.9)
            planted.append(stall(redis, 0.1))
            memory.append(resident_bytes(watcher.pid))
        finish(watcher)
    told = json_lines(logged("log"))
    assert [len(during(one, told)) for one in planted] == [1] * len(planted)
    assert max(memory[150:]) <= min(1.15 * max(memory[100:150]), 100 << 20)
