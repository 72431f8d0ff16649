"""The cost of reading a recording grows in step with what it holds."""
import json
import os
import subprocess

import pytest
from harness import MS, S, US, cpu_s, executable
from scenes import LOCK, SOURCES, START_NS, Scene


def churning(count, as_processes):
    """Each thread lives for 2 ms beside the next, waits for a lock and assists the collector. The
    world stops after every 20th, samples are lost there, and a threshold changes."""
    scene = Scene((count + 3) * MS, ["main"], SOURCES + ("pauses", "assist"))
    scene.sleep(0, US, "main;accept")
    for n in range(1, count + 1):
        life = {"start_ns": START_NS + n * MS, "end_ns": START_NS + (n + 2) * MS}
        if as_processes:
            scene.insert("process", id=n + 1, pid=4121 + n, name="worker", parent_id=1, **life)
        scene.insert("thread", id=n + 1, process_id=n + 1 if as_processes else 1, tid=4121 + n, **life)
        scene.sleep(n, n * MS + US, "start;serve;lock_table", LOCK)
        scene.run(n, (n + 1) * MS, (n + 2) * MS, "start;serve;parse")
        scene.insert("stall", thread_id=n + 1, kind="assist", start_ns=life["end_ns"] - 300 * US,
                     end_ns=life["end_ns"] - 100 * US)
        if n % 20 == 0:
            scene.pause(0, n * MS, n * MS + 100 * US, n * MS + 400 * US, "main;collect")
            scene.insert("coverage", source="wakers", evidence="exact", threshold_ns=n,
                         start_ns=life["start_ns"], end_ns=life["start_ns"] + 20 * MS)
            scene.insert("loss", source="samples", start_ns=life["start_ns"],
                         end_ns=life["start_ns"] + 50 * US, count=1)
    return scene


@pytest.mark.full
@pytest.mark.speed
@pytest.mark.parametrize("as_processes", [False, True], ids=["threads", "processes"])
def test_eight_times_as_many_take_about_eight_times_as_long(as_processes):
    few, many = (churning(count, as_processes).save(f"{count}.db") for count in (6_000, 48_000))
    for command in ["analyze"], ["export", "--as", "trace", "-o", "out.json"]:
        assert cpu_s(*command, many) < 20 * cpu_s(*command, few), command  # quadratic is 64


def busy_hour():
    """As the bpf engine records a server of 16 threads. Each has a long wait every 32 ms, with a
    stack, and totals for every two. Their samples are 4 ms of CPU time, or of short sleeps, apart."""
    scene = Scene(3600 * S, [f"worker-{n}" for n in range(16)], ("samples", "locks", "pauses", "thread-times"))
    scene.insert("coverage", source="long-waits", evidence="exact", start_ns=START_NS, threshold_ns=5 * MS)
    scene.insert("event", id=3, kind="asleep", name="short sleeps", unit="ns")
    idle = scene.stack("start;serve;epoll_wait")
    first_path = [scene.stack(f"start;serve;handle_{n}") for n in range(1000)][0]

    def series(step_ns, rows):
        return (f"WITH RECURSIVE counter(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counter "
                f"LIMIT {3599 * S // step_ns}), tick AS (SELECT {START_NS} + i * {step_ns} AS t, "
                f"1 + i % 16 AS thread, i * 2654435761 % 1000003 AS luck, i FROM counter) {rows} FROM tick;")

    scene.db.executescript(
        f"UPDATE processors SET count = 2; UPDATE coverage SET period_ns = {4 * MS} WHERE period_ns;" +
        series(2 * MS, "INSERT INTO long_wait (thread_id, start_ns, end_ns, state, stack_id, syscall, "
               f"descriptor, ended_by) SELECT thread, t, t + {6 * MS} + 9 * luck, "
               f"iif(luck % 50, 'asleep', 'runnable'), {idle}, 'epoll_wait', 5, 'interrupt'") +
        series(4 * MS, f"INSERT INTO thread_time SELECT thread, t, t + {64 * MS}, {6 * MS} + luck, 2 * luck, luck") +
        series(MS, "INSERT INTO sample SELECT iif(i % 2, t + 16000000 + 7 * luck, t), 1 + i / 2 % 16, "
               f"iif(i % 2, iif(luck % 4, 1, 3), 2), iif(i % 2, {4 * MS}, 1), "
               f"iif(i % 2 AND luck % 4, {first_path} + luck % 1000, {idle}), NULL, 0") +
        series(S // 2, "INSERT INTO pause (process_id, thread_id, scope, start_ns, sync_end_ns, end_ns) "
               "SELECT 1, thread, 'process', t, t + 100000, t + 500000 + 2 * luck"))
    return scene


@pytest.mark.full
@pytest.mark.speed
def test_an_hour_of_a_busy_server_takes_ten_seconds_and_a_gigabyte():
    file = busy_hour().save("hour.db")
    assert os.path.getsize(file) > 200e6
    with open("hour.json", "w") as output, subprocess.Popen(
            [executable(), "analyze", file, "--format", "json"], stdout=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and usage.ru_utime + usage.ru_stime < 10 and usage.ru_maxrss * 1024 < 1e9, usage
    with open("hour.json") as output:
        assert json.load(output)["stalls"]["runqueue"]["total_ns"] > 600 * S
