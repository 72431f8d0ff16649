"""A capture of a live run replays to the same rows, without the target and without root."""
import os
from pathlib import Path

import pytest
from harness import ORDINARY_USER, build_c, error_line, query, record, stallscope
from toolchains import build_go, dotnet_command, java_command


def rows(file):
    tables = query("SELECT name FROM sqlite_master WHERE type = 'table'", file=file)
    return {name: query(f"SELECT * FROM {name}", file=file) for name, in tables}


def replay(**options):
    os.chmod("run.capture", 0o644)
    return stallscope("record", "--replay", "run.capture", "-o", "again.db", **ORDINARY_USER, **options)


def assert_replays(*tables):
    assert Path("run.capture").stat().st_mode & 0o777 == 0o600
    replay()
    live, again = rows("out.db"), rows("again.db")
    waits = "long_wait" if query("SELECT engine FROM recording") == [("bpf",)] else "switch"
    assert all(live[table] for table in ("sample", waits, "frame_name", "reading", *tables))
    for table in sorted(live, key=lambda name: name != "note"):
        assert again[table] == live[table], table


def full(*values, **options):
    return pytest.param(*values, marks=pytest.mark.full, **options)


@pytest.mark.parametrize("command", [
    pytest.param(lambda: ["--pause", "pause_plain", "--", build_c("pause_shapes.c", "-g"), "plain", 20], id="probes"),
    pytest.param(lambda: ["-e", "page-faults", "--", build_c("convoy.c"), "mutex", "ms=300"], id="locks"),
    pytest.param(lambda: ["--engine", "perf", "--pause", "pause_plain", "--", build_c("pause_shapes.c", "-g"), "plain", 20],
                 id="perf"),
    pytest.param(lambda: ["--", build_c("stack_shapes.c"), 300, "huge"], id="stacks-outgrow-the-copy"),
    full(lambda: ["--", build_c("family.c")], id="children"),
    full(lambda: ["--", build_go("go_churn.go"), 500, "go.trace"], id="go"),
    full(lambda: ["--", *java_command("Safepoints.java"), "churn", 1000], id="jvm"),
    full(lambda: ["--", *dotnet_command("Suspensions.cs"), "churn", 1000], id="dotnet"),
])
def test_a_launch_replays(command):
    result = record("--capture", "run.capture", *command(), status=None)
    assert result.returncode in (0, 7), result.stderr  # Java's and .NET's workloads end with 7
    assert_replays()


@pytest.mark.parametrize("user", [{}, ORDINARY_USER], ids=["as-we-are", "ordinary"])
def test_an_attach_replays(spawn, user):
    target = spawn(build_c("off_cpu.c"), "nap", 3000, 1000, 10**6, **ORDINARY_USER)
    record("--capture", "run.capture", "-p", target.pid, "--duration", "300ms", **user)
    target.kill()
    target.wait()
    assert_replays("thread_time")


def test_a_capture_that_names_no_engine_is_refused():
    record("--capture", "run.capture", "--engine", "perf", "--", "sleep", 0.1)
    capture = Path("run.capture")
    capture.write_bytes(capture.read_bytes().replace(b"engine\0perf", b"enigma\0perf"))
    assert "is damaged" in error_line(replay(status=1))


def test_a_capture_is_neither_replaced_nor_mistaken():
    Path("run.capture").write_text("precious")
    assert "exists" in error_line(record("--capture", "run.capture", "--", "true", status=125))
    assert "is no capture" in error_line(replay(status=1))
    assert os.listdir() == ["run.capture"] and Path("run.capture").read_text() == "precious"
