"""What the tests of pauses and runtimes share."""
import contextlib
import sqlite3
import subprocess
from pathlib import Path

from harness import executable, query, wait_until


def pause_rows(scope="process"):
    """Each pause's (start_ns, end_ns), in order."""
    return query("SELECT start_ns, end_ns FROM pause WHERE scope = ? ORDER BY 1", scope)


def causes():
    return {cause for cause, in query("SELECT cause FROM pause")}


def notes(kind="%"):
    return "\n".join(text for text, in query("SELECT text FROM note WHERE kind LIKE ?", kind))


def is_covered(source):
    with contextlib.suppress(sqlite3.Error):  # the file is not there yet
        return bool(query("SELECT 1 FROM coverage WHERE source = ? AND evidence = 'exact'", source))
    return False


def start_waiting(spawn, *command, **options):
    """Starts a workload that prints "ready" and then waits for a line."""
    target = spawn(*command, "wait", stdin=subprocess.PIPE, **options)
    read_until_ready(target)
    return target


def read_until_ready(target):
    """What it prints before it next waits."""
    lines = []
    while (line := target.stdout.readline()) != "ready\n":
        assert line, "the workload ended early"
        lines.append(line)
    return "".join(lines)


def release(target):
    target.stdin.write("\n")
    target.stdin.flush()


def release_to_end(target):
    """The rest of what it prints."""
    release(target)
    target.stdin.close()
    output = target.stdout.read()
    target.wait(timeout=60)
    return output


def attach(spawn, target, *options, source="pauses", **popen):
    """Starts a recorder, and returns once it has exact evidence for `source`."""
    Path("out.db").unlink(missing_ok=True)
    recorder = spawn(executable(), "record", "-o", "out.db", "-p", target.pid, *options, **popen)
    wait_until(lambda: recorder.poll() is not None or is_covered(source), f"{source} to be covered")
    assert recorder.poll() is None
    return recorder


def stop(recorder):
    recorder.terminate()
    assert recorder.wait(timeout=60) == 0
