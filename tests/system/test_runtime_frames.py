"""The frames of CPython, HotSpot and V8, read from outside with no flags, against their own dumps."""
import json
import os
import re
import signal
import subprocess
import time
import urllib.request
import zipfile
from pathlib import Path

import pytest
from dumps import (JAVAS, NODES, PYTHONS, SNAPSHOT_TOOL, SNAPSHOTS, VERSIONS, Java, Node, Python, faulthandler_frames,
                   jstack_threads, read_snapshot, start_sleeper)
from harness import MS, ORDINARY_USER, need, need_bpf, query, record, start_recording, variants, wait_until
from noted import notes, told
from probing import stop
from recorded_stacks import WHOLE, attach, finish, samples, sleeps, start_waiting
from servers import Server, running
from toolchains import run

DUMPS = json.loads((SNAPSHOTS / "dumps.json").read_text())
SYSTEM = ["python", "jdk", "node"]


@pytest.mark.parametrize("name", VERSIONS)
def test_a_snapshot_reads_as_the_runtime_dumped_it(name):
    assert len(DUMPS[name]) >= 4
    assert read_snapshot(VERSIONS[name], SNAPSHOTS / name) == DUMPS[name]


@pytest.mark.parametrize("name, known, unknown", [
    ("python3.12", rb"\xf0.\x0c\x03", b"\xf0\x00\x28\x03"), ("python3.14", b"xdebugpy", b"xdebugpz"),
    ("jdk25", b"_scopes_pcs_offset", b"_scopes_pcz_offset"),
    ("node22", b"v8dbg_class_JSFunction__shared", b"v8dbg_class_JSFunction__shaved")])
def test_a_version_that_is_not_known_is_given_no_names(name, known, unknown):
    changed, count = re.subn(known, unknown, (SNAPSHOTS / name).read_bytes())
    Path("changed").write_bytes(changed)
    line, = run(SNAPSHOT_TOOL, "changed").splitlines()
    assert count and "\t" not in line


@pytest.mark.root
@variants("name", SYSTEM + [name for name in {**PYTHONS, **JAVAS, **NODES} if name not in SYSTEM], quick=len(SYSTEM))
def test_a_sleeping_stack_equals_the_dump(spawn, name):
    """One sleep is older than the recording, and the other begins in it."""
    need_bpf()
    target, tid, _, dump = start_sleeper(spawn, VERSIONS[name])
    recorder = attach(spawn, target.pid)
    target.stdin.write("\n")
    target.stdin.flush()
    wait_until(lambda: query("SELECT 1 FROM waits WHERE tid = ? AND ended_by = 'task'", tid), "a wake-up")
    stop(recorder)
    first, *_, last = sleeps(tid)
    assert VERSIONS[name].comparable(first.places) == dump
    assert VERSIONS[name].comparable(last.places) == dump and last.mark == WHOLE
    assert not notes("asked") and not notes("names.runtime")


@pytest.mark.root
def test_a_fork_of_python_has_its_frames_however_many_came_before(spawn):
    """They are more than the kernel keeps layouts for. The last lives until it has been read."""
    need_bpf()
    recorder = start_recording(spawn, "-F", 999, "--", need("/usr/bin/python3"), "-Ic", """if True:
        import os
        def serve():
            while not os.path.exists("seen"):
                for _ in range(100000): pass
        for left in range(4500, 0, -1):
            if os.fork() == 0:
                left == 1 and serve()
                os._exit(0)
            os.wait()""")
    try:
        wait_until(lambda: len(query("SELECT 1 FROM samples WHERE function = 'serve' AND event = 'cpu-clock'")) >= 20,
                   "its frames", 120)
    finally:
        Path("seen").touch()
    assert recorder.wait() == 0
    assert len([sample for sample in samples() if "serve" in sample.names]) >= 20


@pytest.mark.root
def test_a_fork_that_went_unread_is_not_put_down_to_permissions(spawn):
    need_bpf()
    target = start_waiting(spawn, need("/usr/bin/python3"), "-Iuc", """if True:
        import os, time
        input("ready\\n")
        if os.fork() == 0:
            time.sleep(0.3)
            os._exit(0)
        os.wait()
        input("reaped\\n")""")
    recorder = attach(spawn, target.pid)
    recorder.send_signal(signal.SIGSTOP)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "reaped\n"
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: query("SELECT count(end_ns) FROM process") == [(1,)], "the fork's row")
    finish(target, recorder)
    assert query("SELECT 1 FROM note WHERE code = 'names.runtime'") == []


def test_python_under_the_perf_engine_says_that_its_frames_are_native(spawn):
    target, *_ = start_sleeper(spawn, PYTHONS["python"], **ORDINARY_USER)
    record("--engine", "perf", "-p", target.pid, "--duration", "100ms", **ORDINARY_USER)
    assert "bpf engine" in told("names.runtime")


def assert_whole(is_named):
    found = samples()
    whole = [sample for sample in found if sample.mark == WHOLE]
    print(f"{len(whole)} of {len(found)} stacks are whole")
    assert len(found) >= 300 and len(whole) >= 0.95 * len(found)
    assert len([sample for sample in whole if is_named(sample.places)]) >= len(found) / 5


class Django(Server):
    """Its own server and its own welcome page. SIGUSR1 has it dump its threads."""

    def command(self):
        pytest.importorskip("django")
        run("/usr/bin/python3", "-m", "django", "startproject", "shop", self.folder)
        prelude = ("import faulthandler, runpy; faulthandler.register(10, open('dump', 'w')); "
                   "runpy.run_path('manage.py', run_name='__main__')")
        return ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "-", "/usr/bin/python3", "-c", prelude, "runserver",
                "--noreload", f"127.0.0.1:{self.port}"]


@pytest.mark.full
@pytest.mark.root
def test_django(spawn):
    need_bpf()
    with running(Django) as server:
        recorder = attach(spawn, server.pid)
        while len(query("SELECT 1 FROM samples")) < 1000:
            for path in ["", "admin/login/"] * 50:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{server.port}/{path}").read()
        time.sleep(0.7)
        stop(recorder)
        os.kill(server.pid, signal.SIGUSR1)
        wait_until(lambda: "<string>" in (server.folder / "dump").read_text(), "the dump")
        dump = faulthandler_frames((server.folder / "dump").read_text())
    assert_whole(lambda places: any("/django/" in (file or "") for _, file, _ in places))
    assert Python.comparable(sleeps(server.pid)[-1].places) == [frame for frame in dump if frame[1].endswith(".py")]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("name", JAVAS)
def test_javac(spawn, name):
    """It compiles the JDK's own sources, and stops when the pipe for its chatter is full."""
    java = Path(JAVAS[name].command()[0]).resolve()
    sources = java.parents[1] / "lib" / "src.zip"
    if not sources.exists():
        pytest.skip("this JDK has no sources")
    with zipfile.ZipFile(sources) as archive:
        files = [file for file in archive.namelist() if re.fullmatch(r"java.base/java/util/concurrent/.*\.java", file)]
        archive.extractall(members=files)
    target = spawn(java.with_name("javac"), "-verbose", "-proc:none", "-d", "out", "--patch-module",
                   "java.base=java.base", *files, stderr=subprocess.PIPE, pipesize=4096)
    recorder = attach(spawn, target.pid)
    assert any(line.startswith("[wrote") for line in target.stderr)
    wait_until(lambda: any("pipe_write" in file.read_text() for file in Path(f"/proc/{target.pid}/task").glob("*/wchan")),
               "the pipe to fill")
    (tid, dump), = [(tid, frames) for tid, (thread, frames) in jstack_threads(java, target.pid).items() if thread == "main"]
    time.sleep(0.7)
    blocked_ns = time.monotonic_ns()
    target.communicate()
    assert recorder.wait() == 0
    assert_whole(lambda places: any("com.sun.tools.javac" in name for name, _, _ in places))
    assert Java.comparable([one for one in sleeps(tid) if one.time_ns < blocked_ns - 500 * MS][-1].places) == dump


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("name", NODES)
def test_npm(spawn, name):
    """It lists its own packages over and over, and sleeps once where it first writes."""
    program = Path(need("npm")).resolve()
    Path("hook.js").write_text("""
        // Its frames are named from its memory after that sleep, so it must not be gone by then.
        process.on("exit", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300));
        process.stdout.write = function hook(...words) {
            Error.stackTraceLimit = Infinity;
            Error.prepareStackTrace = (_, calls) => calls.filter(call => call.getFileName() && !call.isAsync()).map(
                call => [call.getFileName(), call.getEnclosingLineNumber()]);
            require("fs").writeFileSync("dump", JSON.stringify([process.pid, new Error().stack]));
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
            process.stdout.write = (...more) => more.at(-1)?.call?.();
            process.stdout.write(...words);
        };""")
    record("--", "sh", "-c", 'for round in 1 2 3; do "$@"; done', "-", need(NODES[name].program), "-r",
           "./hook.js", program, "ls", "--all", "--omit=dev", "--offline", "--cache=.", "--no-update-notifier", "--prefix", program.parents[1],
           status=None)
    pid, dump = json.loads(Path("dump").read_text())
    assert_whole(lambda places: any("/npm/" in name for name, _, _ in places))
    hooked = [one.places for one in sleeps(pid) if any("JS:hook" in name for name in one.names)]
    assert Node.comparable(hooked[-1]) == [[Path(file).name, line] for file, line in dump]
