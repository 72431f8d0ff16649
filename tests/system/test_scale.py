"""The cost of reading a recording grows in step with the threads and processes that came and went."""
import resource

import pytest
from harness import MS, US, stallscope
from scenes import LOCK, SOURCES, START_NS, Scene


def churning(count, as_processes):
    """Each thread lives for 2 ms beside the next, waits for a lock and assists the collector. The
    world stops after every 20th, and samples are lost there."""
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
            scene.insert("loss", source="samples", start_ns=life["start_ns"],
                         end_ns=life["start_ns"] + 50 * US, count=1)
    return scene


def cpu_s(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    stallscope(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.full
@pytest.mark.speed
@pytest.mark.parametrize("as_processes", [False, True], ids=["threads", "processes"])
def test_eight_times_as_many_take_about_eight_times_as_long(as_processes):
    few, many = (churning(count, as_processes).save(f"{count}.db") for count in (6_000, 48_000))
    for command in ["analyze"], ["export", "--as", "trace", "-o", "out.json"]:
        assert cpu_s(*command, many) < 20 * cpu_s(*command, few), command  # quadratic is 64
