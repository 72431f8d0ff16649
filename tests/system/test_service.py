"""Several processes get one verdict, in every command. tests/unit/test_service.c has the rules."""
import csv
import gzip
import json
import random
from pathlib import Path

import noise
import pytest
from harness import (MS, ONE_CPU, S, SOURCE, US, analyze, build_c, cpu_s, json_lines, record, stallscope,
                     wait_until, watched_ms)
from results import examined, kinds_found, unexamined
from scenes import LOCK, START_NS, WOKEN, Scene, pausing, slow_memory
from servers import running

LATE_THREAD, GROWING_LIST = 20815, 20819
POOL_MS = 700


@pytest.fixture
def two_programs():
    """late_thread pauses 20 times in two seconds, and then growing_list has a costlier convoy."""
    packed = (SOURCE / "tests" / "fixtures" / "format-1.db.gz").read_bytes()
    Path("out.db").write_bytes(gzip.decompress(packed))


def found(report):
    return [(finding["kind"], finding["pid"]) for finding in report["findings"]]


def test_every_program_has_its_findings(two_programs):
    report = analyze()
    assert found(report) == [("convoy", GROWING_LIST), ("growth", GROWING_LIST), ("straggler", LATE_THREAD)]
    assert report["recording"]["pid"] == GROWING_LIST
    assert "pauses" in examined(report)
    assert not [code for code in unexamined(report) if code.startswith("pauses")]
    assert found(analyze("--pid", LATE_THREAD)) == [("straggler", LATE_THREAD)]


def test_pauses_are_given_whichever_program_leads(two_programs):
    pauses = analyze("--only", "pauses")["pauses"]
    assert pauses["count"] == 20
    folded = stallscope("export", "out.db", "--as", "folded", "--of", "pauses").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == pauses["total_ns"]
    table = stallscope("export", "out.db", "--as", "csv", "--of", "pauses").stdout
    assert [row["pid"] for row in csv.DictReader(table.splitlines())] == [str(LATE_THREAD)] * 20
    stallscope("plot", "out.db", "--kind", "pauses", "-o", "pauses.svg")
    stallscope("analyze", "out.db", "--fail-if", "pause>40ms", status=3)
    stallscope("analyze", "out.db", "--fail-if", "pause>50ms")


def test_a_trace_has_each_finding_under_its_process(two_programs):
    events = json.loads(stallscope("export", "out.db", "--as", "trace").stdout)["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    tracks = {event["args"]["name"]: names[event["pid"]] for event in events
              if event["name"] == "thread_name" and event["args"]["name"].startswith("finding")}
    assert tracks == {"finding 1: convoy": "growing_list", "finding 2: growth": "growing_list",
                      "finding 3: straggler": "late_thread"}


def test_a_range_keeps_the_service_and_names_each_process(two_programs):
    service = analyze()["recording"]["service"]
    for start in "0.3s", "1s":
        report = analyze("--from", start, "--to", "2.5s")
        assert report["recording"]["service"] == service
        assert ("straggler", LATE_THREAD) in found(report)


def with_company(scene, length_ns, name="load"):
    """Adds a process that computes on three threads, of which only the samples are known."""
    scene.insert("process", id=2, pid=5000, name=name, start_ns=START_NS)
    scene.db.execute("UPDATE coverage SET process_id = 1 WHERE source = 'pauses'")
    for thread in 10, 11, 12:
        scene.insert("thread", id=thread + 1, process_id=2, tid=4990 + thread, start_ns=START_NS)
        scene.run(thread, 0, length_ns, "main;generate")
    return scene


def test_compare_does_not_set_one_program_against_another():
    """Only the finding makes the server lead before the fix."""
    before = with_company(pausing(), 4 * S).save("before.db")
    after = with_company(pausing(pause_ns=MS // 2, length_ns=2 * S), 2 * S).save("after.db")
    result = json.loads(stallscope("compare", before, after, "--format", "json").stdout)
    assert [run["recording"]["pid"] for run in result["before_runs"] + result["after_runs"]] == [4121, 5000]
    assert result["change"] == "better"


def test_slow_memory_is_found_once():
    scene = slow_memory()
    for number in 2, 3:
        scene.insert("process", id=number, pid=5000 + number, name=f"helper-{number}-x", start_ns=START_NS)
    assert kinds_found(analyze(file=scene.save("out.db"))) == ["memory"]


def run_pool(shape, work, memory, prefix=()):
    result = record("--", *prefix, build_c("pool.c"), shape, watched_ms(POOL_MS), work, memory)
    return json_lines(result.stdout), analyze()


@pytest.mark.timed
@pytest.mark.root
@pytest.mark.parametrize("work, memory", [
    ("spin", "memfd"),
    *(pytest.param(work, memory, marks=pytest.mark.full) for work, memory in [
        ("spin", "anonymous"), ("spin", "file"), ("spin", "sysv"), ("mutex", "sysv"), ("mutex", "anonymous"),
        ("mutex", "file"), ("mutex", "memfd")])])
def test_a_lock_in_shared_memory(work, memory):
    workers, report = run_pool("processes", work, memory)
    convoy, = report["convoys"]
    assert sorted(convoy["pids"]) == sorted(worker["pid"] for worker in workers)
    assert convoy["address"] == next(worker["lock"] for worker in workers if worker["pid"] == convoy["pid"])
    assert convoy["kind"] == {"spin": "spin", "mutex": "futex"}[work]
    assert convoy["holders"][0]["stack"][0] == "hold_lock"
    assert kinds_found(report).count("convoy") == 1
    stallscope("analyze", "out.db", "--fail-if", "convoy>20%", status=3)


@pytest.mark.timed
@pytest.mark.root
def test_forked_workers_have_each_their_own_lock():
    workers, report = run_pool("processes", "mutex", "private")
    assert len({worker["lock"] for worker in workers}) == 1
    assert sorted(convoy["pids"] for convoy in report["convoys"]) == sorted(
        [pid] for pid in {worker["pid"] for worker in workers})
    assert kinds_found(report).count("convoy") == 1


@pytest.mark.full
@pytest.mark.parametrize("shape", ["threads", "processes"])
@pytest.mark.parametrize("strangers", [0, 4])
def test_only_strangers_take_a_pool_s_cpu(spawn, shape, strangers):
    for _ in range(strangers):
        spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
    workers, report = run_pool(shape, "compute", "anonymous", prefix=ONE_CPU)
    share = sum(worker["cpu_ns"] for worker in workers) / (watched_ms(POOL_MS) * MS)
    noise.skip_if(not strangers and share < 0.85, f"the pool had only {share:.0%} of its CPU")
    assert kinds_found(report) == (["runqueue"] if strangers else [])


@pytest.mark.full
def test_redis_is_not_taken_for_the_child_that_saves_it():
    with running("redis") as server:
        script = "for i = 1, 500000 do redis.call('SET', 'key:' .. i, i .. string.rep('x', 40)) end"
        server.ask(f'EVAL "{script}" 0\r\n', "\r\n")
        server.ask("BGSAVE\r\n", "\r\n")
        record("-p", server.pid, "--duration", "2s")
        wait_until(lambda: (server.folder / "dump.rdb").exists(), "the snapshot")
    report = analyze()
    recording = report["recording"]
    assert recording["processes"][0]["pid"] != server.pid  # the child is the busier
    assert recording["service"]["pid"] == server.pid
    assert recording["pid"] == (report["findings"][0]["pid"] if report["findings"] else server.pid)


def many_workers(count, as_processes, length_ns):
    """Each wakes about 25 times a second, runs for a while, and now and then waits for a lock."""
    scene = Scene(length_ns, ["worker"] * count)
    scene.db.execute("UPDATE processors SET count = 32")
    chance = random.Random(1)
    for thread in range(count):
        if as_processes and thread:
            scene.insert("process", id=thread + 1, pid=4121 + thread, name="api-server", parent_id=1,
                         start_ns=START_NS)
            scene.insert("processors", process_id=thread + 1, time_ns=START_NS, count=32, source="affinity")
            scene.db.execute("UPDATE thread SET process_id = id WHERE id = ?", [thread + 1])
        if as_processes:
            scene.insert("shared_lock", process_id=thread + 1, address=LOCK, device=1, inode=1, offset=0,
                         time_ns=START_NS)
        time_ns = chance.randrange(20 * MS)
        while time_ns < length_ns - 20 * MS:
            scene.switch(thread, time_ns, WOKEN)
            time_ns += chance.randrange(10 * US, MS)
            scene.run(thread, time_ns, time_ns + 3 * MS, f"start;serve;handler{chance.randrange(50)}")
            locks = chance.random() < 0.2
            scene.sleep(thread, time_ns + 3 * MS, "start;serve;" + ("lock_table" if locks else "epoll_wait"),
                        LOCK if locks else None)
            time_ns += chance.randrange(4 * MS, 76 * MS)
    return scene


@pytest.mark.speed
def test_200_processes_take_no_longer_than_200_threads():
    files = [many_workers(200, apart, 3 * S).save(f"{apart}.db") for apart in (False, True)]
    rounds = [[cpu_s("analyze", file) for file in files] for _ in range(3)]
    threads_s, processes_s = map(sum, zip(*rounds))
    assert processes_s < 2 * threads_s
