"""The rows that the bpf engine writes of long waits: where each was, on what, and who ended it."""
import os
import signal
import subprocess
from collections import Counter

import pytest
from harness import (MS, ONE_CPU, S, build_c, json_lines, need, need_bpf, query, record, recorded_ns,
                     start_recording, variants, wait_until)
from test_off_cpu import quota_cgroup

pytestmark = pytest.mark.root

UNDER = """WITH RECURSIVE under(id) AS (
    SELECT stack.id FROM stack JOIN frame_name USING (frame_id)
    JOIN symbol ON symbol.id = symbol_id WHERE symbol.name = ?
    UNION SELECT stack.id FROM stack JOIN under ON stack.parent_id = under.id) """
# A row supersedes those of the same thread and start.
ENDED = """ended_by != 'nothing'
    AND long_wait.rowid IN (SELECT max(rowid) FROM long_wait GROUP BY thread_id, start_ns)"""


@pytest.fixture(autouse=True)
def bpf():
    need_bpf()


def run(*arguments, program="waits.c", prefix=(), options=()):
    output = record("--engine", "bpf", *options, "--", *prefix, build_c(program), *arguments)
    return json_lines(output.stdout)


def stacks_under(function):
    return {stack_id for stack_id, in query(UNDER + "SELECT id FROM under", function)}


def longest_sleep(function, columns):
    """In the first process: a child that is forked in `function` has that in its stacks too."""
    return query(UNDER + f"""SELECT {columns} FROM long_wait
        LEFT JOIN resource ON resource.id = resource_id LEFT JOIN thread ON thread.id = by_thread_id
        WHERE stack_id IN under AND state != 'runnable' AND {ENDED} AND thread_id IN (
            SELECT thread.id FROM thread JOIN process ON process.id = process_id WHERE parent_id IS NULL)
        ORDER BY long_wait.end_ns - long_wait.start_ns DESC""", function)[0]


def assert_sleeps_of_each_kind(facts, folder, defers_packets=False):
    port = f"127.0.0.1:{facts['port']}"
    released = {"on_pipe": ("read", "pipe", None), "on_fifo": ("read", "pipe", f"{folder}/fifo"),
                "on_peer": ("read", "peer", port), "on_polled_peer": ("poll", "peer", port),
                "on_local_peer": ("read", "peer", "local"), "on_listener": ("accept", "listener", port),
                "on_file_lock": ("flock", "file-lock", f"{folder}/locked"),
                "on_mutex": ("futex", None, None)}
    what = "syscall, kind, resource.name, ended_by"
    (pid,), = query("SELECT pid FROM process WHERE parent_id IS NULL")
    for function, want in released.items():
        seen = longest_sleep(function, what + ", tid")
        if defers_packets and port in want and seen == (*want, "interrupt", None):
            continue
        assert seen == (*want, "task", pid)
        assert longest_sleep(function, "by_stack_id")[0] in stacks_under("release")
    nobody = ", coalesce(by_thread_id, by_outsider_id, by_stack_id)"
    assert longest_sleep("on_sleep", what + nobody) == ("clock_nanosleep", "timer", None, "timer", None)
    assert longest_sleep("on_timer", what + nobody) == ("read", "timer", None, "timer", None)
    (child,), = query("SELECT pid FROM process WHERE parent_id")
    assert longest_sleep("on_child", what + ", tid") == ("wait4", "child", None, "task", child)
    assert longest_sleep("on_pipe", "descriptor") == (facts["pipe"],)
    assert longest_sleep("on_mutex", "address") == (facts["mutex"],)
    assert (facts["mutex"], "mutex") in query("SELECT address, name FROM lock_name")
    assert not query("SELECT 1 FROM leaves WHERE function GLOB '*bpf_trace_run*' AND stack_id IN "
                     "(SELECT stack_id FROM long_wait UNION SELECT by_stack_id FROM long_wait)")


def test_each_sleep_has_its_resource_and_its_waker(folder):
    assert_sleeps_of_each_kind(*run("kinds"), folder)


def test_a_hang_has_a_row_before_it_ends_and_an_outsider_may_end_it(spawn):
    target = spawn(need("cat"), stdin=subprocess.PIPE)
    print(file=target.stdin, flush=True)
    target.stdout.readline()
    recorder = start_recording(spawn, "--engine", "bpf", "-p", target.pid)
    hang = """SELECT start_ns, syscall, kind FROM long_wait JOIN resource ON resource.id = resource_id
              WHERE ended_by = 'nothing' AND stack_id ORDER BY start_ns"""
    wait_until(lambda: query(hang), "the sleep that was there at first")
    print(file=target.stdin, flush=True)
    wait_until(lambda: len(query(hang)) == 2, "the next one")
    recorder.kill()
    recorder.wait()
    (start_ns, *first), (_, *second) = query(hang)
    assert first == second == ["read", "pipe"]
    assert query("SELECT min(start_ns) FROM coverage WHERE source = 'long-waits'") == [(start_ns,)]
    assert query("""SELECT pid, by_stack_id FROM long_wait JOIN outsider ON outsider.id = by_outsider_id
                    WHERE start_ns = ?""", start_ns) == [(os.getpid(), None)]
    target.stdin.close()


def rivals():
    return Counter(dict(query(f"""SELECT pid, sum(end_ns - start_ns) FROM long_wait
        LEFT JOIN outsider ON outsider.id = by_outsider_id WHERE state = 'runnable' AND {ENDED} GROUP BY 1""")))


@pytest.mark.timed
def test_a_wait_for_a_cpu_names_the_task_that_had_it(spawn):
    hog = spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
    own, = run("burn", 100, program="off_cpu.c", prefix=[*ONE_CPU, "nice", "-n", "5"])
    assert rivals()[hog.pid] > 0.7 * own["runqueue_ns"]
    assert query("SELECT name, cgroup GLOB '/*' FROM outsider WHERE pid = ?", hog.pid) == [("off_cpu", 1)]
    (queued_ns,), = query(UNDER + "SELECT sum(end_ns - start_ns) FROM long_wait WHERE stack_id IN under "
                          f"AND state = 'runnable' AND {ENDED}", "use_cpu")
    assert queued_ns == pytest.approx(own["runqueue_ns"], rel=0.1)
    (preempted_ns,), = query("SELECT sum(preempted_ns) FROM thread_time")
    assert preempted_ns >= 0.9 * own["runqueue_ns"]  # it never sleeps while it burns


@pytest.mark.full
def test_whoever_runs_while_a_quota_holds_is_no_rival(spawn):
    hog = spawn(*ONE_CPU, build_c("off_cpu.c"), "burn", 60_000)
    with quota_cgroup() as limit:
        own, = run("burn", 100, program="off_cpu.c", prefix=[*ONE_CPU, *limit(10_000)])
    assert rivals()[None] > 0.9 * own["runqueue_ns"] > 9 * rivals()[hog.pid]


@pytest.mark.timed
def test_mmap_lock_is_named_with_its_holder():
    own, = run("mmap", 100, prefix=ONE_CPU * (len(os.sched_getaffinity(0)) == 1))
    lock = "resource_id IN (SELECT id FROM resource WHERE kind = 'kernel-lock' AND name = 'mmap_lock')"
    waits = query(UNDER + f"""SELECT weight_ns, holder_evidence, holder_stack_id FROM lock_wait
                              WHERE stack_id IN under AND {lock}""", "map_page")
    assert waits and sum(weight_ns for weight_ns, _, _ in waits) <= own["mapping_ns"]
    holders = [(evidence, stack_id) for _, evidence, stack_id in waits if stack_id]
    holding = stacks_under("protect")
    assert holders and all(evidence == "waker" and stack_id in holding for evidence, stack_id in holders)
    (count, total_ns), = query(f"SELECT sum(count), sum(total_ns) FROM histogram WHERE {lock}")
    assert count >= len(waits) and total_ns >= sum(weight_ns for weight_ns, _, _ in waits)


def totals_agree(own):
    (cpu_ns, runqueue_ns), = query("SELECT sum(cpu_ns), sum(runqueue_ns) FROM thread_time")
    assert cpu_ns == pytest.approx(own["cpu_ns"], rel=0.05)
    assert runqueue_ns == pytest.approx(own["runqueue_ns"], rel=0.05)


@pytest.mark.speed
@variants("arguments, evens, odds", [(("pool", 200, 40), 4000, 4000), (("jobs", 3000), 3000, 0)],
          ids=["pool", "jobs"])
def test_long_sleeps_keep_their_stacks_in_a_flood_of_switches(arguments, evens, odds):
    own, = run(*arguments)
    for function, count in ("even", evens), ("odd", odds):
        (found,), = query(UNDER + f"""SELECT count(*) FROM long_wait JOIN stack ON stack.id = stack_id
            WHERE stack_id IN under AND state = 'asleep' AND syscall = 'clock_nanosleep' AND mark = 0
            AND {ENDED}""", function)
        assert 0.99 * count <= found <= count
    assert query("SELECT 1 FROM coverage WHERE source = 'long-waits' AND threshold_ns")
    if arguments[0] == "pool":  # most brief threads have no rows of their own
        totals_agree(own)


TIMEOUTS_IN_A_FLOOD = """
import os, select, time
children = [os.fork() or [time.sleep(0.0005) for _ in range(2500)] and os._exit(0) for _ in range(4)]
for _ in range(50):
    select.select([], [], [], 0.02)
    select.select([], [], [], 0.0001)
for child in children:
    os.waitpid(child, 0)
"""


@pytest.mark.timed
def test_a_brief_sleep_that_resumes_a_long_wait_has_a_row():
    record("--engine", "bpf", "--", need("/usr/bin/python3"), "-c", TIMEOUTS_IN_A_FLOOD)
    assert query("SELECT 1 FROM coverage WHERE source = 'long-waits' AND threshold_ns > 0.5e6")
    (count,), = query(f"SELECT count(*) FROM long_wait WHERE state = 'asleep' AND syscall = 'pselect6' AND {ENDED}")
    assert 90 <= count <= 100  # a brief one may time out before it begins


@pytest.mark.full
def test_sleeps_under_the_threshold_are_sampled_and_rows_are_few():
    own, = run("brief", 4000)
    totals_agree(own)
    seen_ns = {}
    for function in "even", "odd":
        (seen_ns[function],), = query(UNDER + """SELECT (SELECT total(weight) FROM samples
            WHERE event = 'asleep' AND stack_id IN under) + (SELECT total(end_ns - start_ns)
            FROM long_wait WHERE state = 'asleep' AND stack_id IN under)""", function)
    asleep_ns = own["even_ns"] + own["odd_ns"] - own["own_runqueue_ns"]
    assert sum(seen_ns.values()) == pytest.approx(asleep_ns, rel=0.2)
    assert seen_ns["odd"] > 1.5 * seen_ns["even"] > 0
    (rows,), = query("SELECT (SELECT count(*) FROM long_wait) + (SELECT count(*) FROM thread_time)"
                     " + (SELECT count(*) FROM samples WHERE event = 'asleep')")
    assert rows < 1200 * (recorded_ns() / S + 1)


@pytest.mark.full
def test_a_full_ring_is_a_counted_loss_and_waits_are_told_of_again(spawn):
    recorder = start_recording(spawn, "--engine", "bpf", "--budget", "off", "--", *ONE_CPU,
                               build_c("off_cpu.c"), "flood", 20_000, stdin=subprocess.PIPE)
    # On its way there it may sleep at a barrier.
    hangs = UNDER + """SELECT start_ns, end_ns FROM long_wait
        WHERE stack_id IN under AND syscall != 'futex' ORDER BY end_ns"""
    wait_until(lambda: query(hangs, "wait_for_orders"), "the sleeper to be seen")
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: len(query(hangs, "wait_for_orders")) > 1, "it to be seen again")
    recorder.communicate()
    (lost, end_ns), = query("SELECT sum(count), max(end_ns) FROM loss WHERE source = 'long-waits'")
    before, after, *_ = query(hangs, "wait_for_orders")
    assert lost > 20_000 and before[0] == after[0] and after[1] > end_ns - 100 * MS
    assert not query(f"""SELECT 1 FROM (SELECT start_ns, lag(end_ns) OVER (PARTITION BY thread_id
        ORDER BY start_ns) AS before_ns FROM long_wait WHERE {ENDED}) WHERE start_ns < before_ns""")
