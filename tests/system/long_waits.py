"""Rewrites a recording of switches as the bpf engine would have made it, under any threshold.

The same run can then be analyzed from both kinds of rows. Only the wakers are missing.
"""
import bisect
import collections
import contextlib
import sqlite3

from harness import MS
from scenes import ASLEEP, PREEMPTED, RUNNING, WOKEN

SLEEP_PERIOD_NS = 1 << 22
State = collections.namedtuple("State", "start end state")


def states(rows, start_ns, end_ns):
    """A thread's states, from its switch rows in order."""
    kept = []
    for time_ns, state in rows:
        last = kept[-1][1] if kept else None
        if state != last and not (state == WOKEN and last in (RUNNING, PREEMPTED)):
            kept.append((max(time_ns, start_ns), state))
    if not kept or kept[0][0] > start_ns:
        kept.insert(0, (start_ns, RUNNING if kept and kept[0][1] in (ASLEEP, PREEMPTED) else ASLEEP))
    ends = [time_ns for time_ns, _ in kept[1:]] + [end_ns]
    return [State(time_ns, end, state) for (time_ns, state), end in zip(kept, ends) if end > time_ns]


def totals(all_states, bucket_ns):
    """(start, end, cpu, runqueue, preempted): each ends with a run, and a long run has one to itself."""
    start_ns, cpu_ns, queued_ns, preempted_ns = None, 0, 0, 0
    for start, end, state in all_states:
        if state == RUNNING and end - start >= 10 * MS and start_ns is not None:
            yield start_ns, start, cpu_ns, queued_ns, preempted_ns
            start_ns, cpu_ns, queued_ns, preempted_ns = None, 0, 0, 0
        if start_ns is None and state != ASLEEP:
            start_ns = start
        cpu_ns += (end - start) * (state == RUNNING)
        queued_ns += (end - start) * (state in (PREEMPTED, WOKEN))
        preempted_ns += (end - start) * (state == PREEMPTED)
        if state == RUNNING and (end - start_ns >= bucket_ns or end - start >= 10 * MS):
            yield start_ns, end, cpu_ns, queued_ns, preempted_ns
            start_ns, cpu_ns, queued_ns, preempted_ns = None, 0, 0, 0
    if start_ns is not None:
        yield start_ns, all_states[-1].end, cpu_ns, queued_ns, preempted_ns


def rewrite_thread(db, thread, all_states, stacks, threshold_ns, bucket_ns):
    """`stacks` are its samples off the CPU: (time, stack, address, wait)."""
    def add_sample(time_ns, kind, weight, seen):
        db.execute("INSERT INTO sample VALUES (?, ?, (SELECT max(id) FROM event WHERE kind = ?), ?, ?, ?, ?)",
                   [time_ns, thread, kind, weight, *seen[1:]])

    times, before_ns = [row[0] for row in stacks], 0
    for start, end, state in all_states:
        near = stacks[bisect.bisect_left(times, max(before_ns, start - MS)):
                      bisect.bisect_left(times, end if state == ASLEEP else start + 1)]
        seen = near[-1] if near and state in (ASLEEP, PREEMPTED) else None
        before_ns = start
        if state in (ASLEEP, PREEMPTED, WOKEN) and end - start >= threshold_ns:
            db.execute("INSERT INTO long_wait (thread_id, start_ns, end_ns, state, stack_id, ended_by) "
                       "VALUES (?, ?, ?, ?, ?, 'unknown')",
                       [thread, start, end, "asleep" if state == ASLEEP else "runnable", seen and seen[1]])
            if seen:
                add_sample(start, "switch", 1, seen)
        elif state == ASLEEP and seen:
            for time_ns in range(start + -start % SLEEP_PERIOD_NS, end, SLEEP_PERIOD_NS):
                add_sample(time_ns, "asleep", SLEEP_PERIOD_NS, seen)
    db.executemany(f"INSERT INTO thread_time VALUES ({thread}, ?, ?, ?, ?, ?)", totals(all_states, bucket_ns))


def rewrite(file, threshold_ns, bucket_ns=50 * MS):
    """False, with the file left alone, unless it has every switch and wake-up, and their stacks."""
    off_cpu = "event_id IN (SELECT id FROM event WHERE kind IN ('switch', 'asleep'))"
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        (start_ns, end_ns), = db.execute("SELECT start_ns, end_ns FROM recording")
        whole = db.execute("SELECT start_ns FROM coverage WHERE evidence = 'exact' AND coalesce(end_ns, ?1) "
                           ">= ?1 - 50e6 AND start_ns < ?2 + 200e6 AND source IN "
                           "('switches', 'wakeups', 'switch-stacks') GROUP BY source", [end_ns, start_ns]).fetchall()
        if len(whole) < 3:
            return False
        start_ns = max(whole)[0]
        switches, stacks = collections.defaultdict(list), collections.defaultdict(list)
        for thread, *row in db.execute("SELECT thread_id, time_ns, state FROM switch ORDER BY time_ns, rowid"):
            switches[thread].append(row)
        for thread, *row in db.execute("SELECT thread_id, time_ns, stack_id, address, wait FROM sample "
                                       f"WHERE {off_cpu} ORDER BY time_ns"):
            stacks[thread].append(row)
        db.executescript(f"""
            DELETE FROM switch; DELETE FROM thread_time; DELETE FROM sample WHERE {off_cpu};
            DELETE FROM coverage WHERE source IN ('switches', 'wakeups', 'thread-times');
            UPDATE loss SET source = 'long-waits' WHERE source = 'switches';
            INSERT INTO event (kind, name, unit) VALUES ('asleep', 'short sleeps', 'ns');
            INSERT INTO coverage (source, evidence, start_ns, threshold_ns) VALUES
                ('long-waits', 'exact', {start_ns}, {threshold_ns}), ('thread-times', 'exact', {start_ns}, NULL);
            UPDATE recording SET engine = 'bpf';""")
        for thread, born_ns, ended_ns in db.execute("SELECT id, start_ns, end_ns FROM thread").fetchall():
            life = states(switches[thread], max(born_ns, start_ns), ended_ns or end_ns)
            rewrite_thread(db, thread, life, stacks[thread], threshold_ns, bucket_ns)
    return True
