"""What the tests of pauses and runtimes share."""
import contextlib
import os
import re
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import MS, US, executable, json_lines, need, query, record, wait_until, with_engine

both_ways = pytest.mark.parametrize("how", ["launched", "attached"])


def pause_rows(scope="process"):
    """Each pause's (start_ns, end_ns), in order."""
    return query("SELECT start_ns, end_ns FROM pause WHERE scope = ? ORDER BY 1", scope)


def pause_evidence():
    return {evidence for evidence, in query("SELECT evidence FROM coverage WHERE source LIKE '%pauses'")}


def causes():
    return {cause for cause, in query("SELECT cause FROM pause")}


def defined_uprobes(pid):
    listing = subprocess.run(
        [need("unshare"), "-m", "sh", "-c", "mount -t tracefs none /mnt && cat /mnt/uprobe_events"],
        capture_output=True, text=True, check=True).stdout
    return [line for line in listing.splitlines() if f"_{pid}/" in line]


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
    recorder = spawn(executable(), *with_engine(["record", "-o", "out.db", "-p", target.pid, *options], popen), **popen)
    wait_until(lambda: recorder.poll() is not None or is_covered(source), f"{source} to be covered")
    assert recorder.poll() is None
    return recorder


def stop(recorder):
    recorder.terminate()
    assert recorder.wait(timeout=60) == 0


def run_workload(spawn, how, command, *options, source="pauses", **popen):
    """Records a workload that exits with status 7, "launched" or "attached".

    Returns what it printed while it was recorded.
    """
    if how == "launched":
        return record(*options, "--", *command, status=7, **popen).stdout
    target = start_waiting(spawn, *command, **popen)
    recorder = attach(spawn, target, *options, source=source)
    release(target)
    output = read_until_ready(target)
    stop(recorder)
    assert (release_to_end(target), target.returncode) == ("done\n", 7)
    return output


def own_calls(output):
    return sorted((line["start_ns"], line["end_ns"]) for line in json_lines(output)
                  if "start_ns" in line)


def assert_matches(rows, calls, least_ns=2 * MS):
    """There is a row for each call: inside it, and as long as the work that it does."""
    assert len(rows) == len(calls) > 0
    slack = []
    for start, end in calls:
        inside = [row for row in rows if start <= row[0] and row[1] <= end]
        assert inside, (start, end)
        longest = max(row[1] - row[0] for row in inside)
        assert longest >= least_ns
        slack.append(end - start - longest)
    assert min(slack) < 500 * US


def assert_counted_where_covered(output, at_least):
    """No call is missing from the time that is said to be exact."""
    ranges = query("SELECT c.start_ns, coalesce(c.end_ns, p.end_ns, r.end_ns), pid FROM coverage c "
                   "JOIN process p ON p.id = process_id, recording r WHERE source = 'pauses'")
    covered = sorted((call["start_ns"], call["end_ns"]) for call in json_lines(output)
                     if any(start <= call["start_ns"] and call["end_ns"] <= end and call.get("pid", pid) == pid
                            for start, end, pid in ranges))
    rows = [row for row in pause_rows() if any(start <= row[0] <= end for start, end in covered)]
    assert pause_evidence() == {"exact"} and len(covered) >= at_least
    assert_matches(rows, covered)


def probed_code(pid, symbol):
    """The first bytes of a function in a running program that is not position-independent."""
    listing = subprocess.check_output([need("nm"), f"/proc/{pid}/exe"], text=True)
    address, = re.findall(rf"^(\w+) [tT] {symbol}$", listing, re.M)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 32, int(address, 16))


def assert_agrees(rows, count, total_ns):
    """The pauses are within 2 of the runtime's own count, and 5% or 150 µs each of its total."""
    found_ns = sum(end - start for start, end in rows)
    print(f"{len(rows)} pauses in {found_ns / MS:.2f} ms; its own: {count} in {total_ns / MS:.2f} ms")
    assert pause_evidence() == {"exact"}
    assert count >= 5 and abs(len(rows) - count) <= 2
    assert abs(found_ns - total_ns) <= max(0.05 * total_ns, 150 * US * count)


def v8_collections(log):
    """The length of each that --trace-gc logged."""
    return [float(ms) * MS for ms in re.findall(r" MB, (?:pooled: .*?, )?([\d.]+) / ", log)]


def perf_map(pid):
    return Path(f"/tmp/perf-{pid}.map")
