"""Runs stallscope, and builds the workloads that it is run on."""
import contextlib
import functools
import hashlib
import json
import os
import re
import resource
import shutil
import sqlite3
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
WORKLOADS = SOURCE / "tests" / "workloads"
STALLSCOPE = Path(os.environ.get("STALLSCOPE", SOURCE / "build" / "stallscope")).resolve()
# Where tools/check puts the runtimes from conda-forge, and the packages that it only unpacks.
CONDA = Path(os.environ.get("STALLSCOPE_CONDA", "/var/cache/stallscope-tests"))
# Built workloads, outside the checkout so that an ordinary user can run them.
CACHE = Path(tempfile.gettempdir()) / f"stallscope-workloads-{os.geteuid()}"

US, MS, S = 10**3, 10**6, 10**9
# Popen's options for running as an ordinary user.
ORDINARY_USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
# Prefixes that run a command as that user (which takes root), in a pid namespace of its own, and on one CPU.
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
ONE_CPU = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
# The engine of a recording by root whose test names none: bpf or perf. Empty leaves it to stallscope.
ENGINE = os.environ.get("STALLSCOPE_ENGINE", "")


def need(program):
    """The path of a program; skips the test if the machine lacks it."""
    return shutil.which(str(program)) or pytest.skip(f"{program} is not installed")


def variants(names, values, quick=1, **options):
    """Like pytest.mark.parametrize, but only the first `quick` of the values run without --full."""
    def later(value):
        if not hasattr(value, "marks"):
            value = pytest.param(*value) if "," in names else pytest.param(value)
        return pytest.param(*value.values, marks=[*value.marks, pytest.mark.full], id=value.id)

    values = list(values)
    return pytest.mark.parametrize(names, [*values[:quick], *map(later, values[quick:])], **options)


def cached(name, inputs, make):
    """The path of a file that make(path) writes, once for each set of inputs (paths and words)."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else str(item).encode())
    folder = CACHE / digest.hexdigest()[:16]
    if not (folder / name).exists():
        CACHE.mkdir(exist_ok=True)
        assert CACHE.stat().st_uid == os.geteuid(), f"{CACHE} is someone else's"
        scratch = Path(tempfile.mkdtemp(dir=CACHE))
        make(scratch / name)
        scratch.chmod(0o755)
        with contextlib.suppress(OSError):  # a parallel run got there first
            scratch.rename(folder)
    return folder / name


def build_c(name, *flags, compiler="gcc"):
    """Compiles a C or C++ file of tests/workloads, at -O2 unless the flags say otherwise."""
    source = WORKLOADS / name
    command = [need(compiler), "-O2", "-pthread", "-D_GNU_SOURCE", f"-I{WORKLOADS}"]

    def make(path):
        subprocess.run([*command, source, *flags, "-o", path], check=True)

    return cached(source.stem, [source, *sorted(WORKLOADS.glob("*.h")), compiler, *flags], make)


def preloading(name, **variables):
    """An environment in which stallscope, even a sanitized one, loads that file of tests/workloads first."""
    return {**os.environ, "LD_PRELOAD": str(build_c(name, "-shared", "-fPIC")),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0", **variables}


@functools.cache
def executable():
    """A copy of stallscope that an ordinary user can run wherever the checkout is."""
    return cached("stallscope", [STALLSCOPE], lambda path: shutil.copy(STALLSCOPE, path))


def with_engine(arguments, options):
    """The arguments as text, and ENGINE among them where it applies."""
    words = [str(word) for word in arguments]
    if ENGINE and words[:1] == ["record"] and "user" not in options and not {"--engine", "--replay"} & set(words):
        words[1:1] = ["--engine", ENGINE]
    return words


def stallscope(*arguments, status=0, **options):
    """Runs it to the end and checks its exit status, unless that is None."""
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120, **options}
    result = subprocess.run([executable(), *with_engine(arguments, options)], **options)
    assert status is None or result.returncode == status, result.stderr
    return result


def cpu_s(*arguments):
    """The CPU time that stallscope takes to run."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    stallscope(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def need_bpf():
    """Skips the test where the bpf engine cannot load. That is not for stallscope to say."""
    cap_bpf = 39
    capabilities = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    if not capabilities >> cap_bpf & 1 or not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("needs CAP_BPF, and a kernel with BTF")


def watched_ms(ms):
    """How long to run: a sanitized recorder can take a second to set a breakpoint, or to subscribe."""
    return ms + (1500 if os.environ.get("STALLSCOPE_SANITIZED") else 0)


def record(*arguments, output="out.db", **options):
    """Records into out.db. The result's stdout is the target's own."""
    return stallscope("record", "-o", output, "--force", *arguments, **options)


def analyze(*arguments, file="out.db", **options):
    """The JSON of out.db, with no list cut short unless --top is given."""
    top = [] if "--top" in arguments else ["--top", "0"]
    result = stallscope("analyze", file, "--format", "json", *top, *arguments, **options)
    return json.loads(result.stdout)


def query(sql, *parameters, file="out.db"):
    with contextlib.closing(sqlite3.connect(f"file:{file}?mode=rw", uri=True)) as db:
        return db.execute(sql, parameters).fetchall()


def change(script, file="out.db"):
    with contextlib.closing(sqlite3.connect(file)) as db:
        db.executescript(script)


def json_lines(text):
    """What a workload printed of itself."""
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def wait_until(condition, what, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)


def error_line(result):
    """The one line with which a command failed."""
    assert result.returncode != 0
    lines = result.stderr.splitlines()
    assert len(lines) == 1 and lines[0].startswith("stallscope: "), result.stderr
    return lines[0]


@contextlib.contextmanager
def spawner():
    """Gives a function that starts processes, with stdout as a pipe by default, and ends them."""
    started = []

    def start(*command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        started.append(subprocess.Popen([str(word) for word in command], **options))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            process.kill()
            process.wait()
            for stream in filter(None, [process.stdout, process.stderr]):
                stream.close()


def start_recording(spawn, *arguments, output="out.db", **options):
    """Starts `record` in the background, and returns once it is recording."""
    options = {"stderr": subprocess.PIPE, **options}
    recorder = spawn(executable(), *with_engine(["record", "-o", output, *arguments], options), **options)
    wait_until(lambda: Path(output).exists() or recorder.poll() is not None, "the recording")
    assert Path(output).exists(), recorder.communicate()
    return recorder


def recorded_ns(file="out.db"):
    """How much of a live recording has been committed."""
    return query("SELECT end_ns - start_ns FROM recording", file=file)[0][0]
