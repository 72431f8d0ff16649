"""Recordings written out by a script, so that what a picture or a comparison should show is known."""
import contextlib
import random
import re
import sqlite3

from harness import MS, S, SOURCE, US

START_NS = 1000 * S
RUNNING, PREEMPTED, ASLEEP, WOKEN = 1, 2, 3, 4
CLOCK, SWITCH = 1, 2
WAIT_FUTEX_LOCK = 3
LOCK = 0x7F00DEAD40
SOURCES = ("samples", "switches", "switch-stacks", "wakeups", "locks")


class Scene:
    """One process, 4121, whose threads are 4121, 4122... Times count from its start.

    A stack is written "main;serve;parse", with the leaf last.
    """

    def __init__(self, length_ns, threads, sources=SOURCES, name="api-server"):
        self.db = sqlite3.connect(":memory:")
        self.db.executescript((SOURCE / "schema" / "schema.sql").read_text())
        header = (SOURCE / "schema" / "db.h").read_text()
        for pragma, macro in ("application_id", "APPLICATION_ID"), ("user_version", "VERSION"):
            value = re.search(rf"FORMAT_{macro} (\w+)", header)[1]
            self.db.execute(f"PRAGMA {pragma} = {int(value, 0)}")
        self.frames, self.stacks = {}, {(): None}
        self.insert("recording", id=1, version="0", origin="record", subject=name, host="web-3",
                    start_ns=START_NS, end_ns=START_NS + length_ns, complete=1)
        self.insert("process", id=1, pid=4121, name=name, start_ns=START_NS)
        self.insert("processors", process_id=1, time_ns=START_NS, count=len(threads),
                    source="affinity")
        self.insert("module", id=1, kind="file", path="/srv/api-server")
        self.insert("event", id=CLOCK, kind="clock", name="cpu-clock", unit="ns")
        self.insert("event", id=SWITCH, kind="switch", name="context-switches", unit="events")
        for index, thread in enumerate(threads):
            self.insert("thread", id=index + 1, process_id=1, tid=4121 + index, name=thread,
                        start_ns=START_NS)
        for source in sources:
            sampled = source in ("samples", "locks")
            self.insert("coverage", source=source, evidence="sampled" if sampled else "exact",
                        start_ns=START_NS, period_ns=MS if sampled else None)

    def insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        return self.db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})",
                               list(row.values())).lastrowid

    def frame(self, name):
        if name not in self.frames:
            symbol = self.insert("symbol", module_id=1, name=name)
            self.frames[name] = self.insert("frame", module_id=1, address=4096 * symbol)
            self.insert("frame_name", frame_id=self.frames[name], depth=0, symbol_id=symbol)
        return self.frames[name]

    def stack(self, text):
        names = tuple(text.split(";"))
        for depth in range(1, len(names) + 1):
            if names[:depth] not in self.stacks:
                self.stacks[names[:depth]] = self.insert(
                    "stack", parent_id=self.stacks[names[:depth - 1]],
                    frame_id=self.frame(names[depth - 1]), mark=0)
        return self.stacks[names]

    def switch(self, thread, time_ns, state):
        self.insert("switch", time_ns=START_NS + time_ns, thread_id=thread + 1, state=state)

    def run(self, thread, start_ns, end_ns, stack):
        self.switch(thread, start_ns, RUNNING)
        row = (thread + 1, CLOCK, MS, self.stack(stack))
        self.db.executemany(
            "INSERT INTO sample (time_ns, thread_id, event_id, weight, stack_id, wait) "
            "VALUES (?, ?, ?, ?, ?, 0)",
            [(START_NS + tick * MS + MS // 2, *row)
             for tick in range((start_ns + MS // 2) // MS, (end_ns + MS // 2 - 1) // MS)])

    def sleep(self, thread, time_ns, stack, lock=None):
        self.insert("sample", time_ns=START_NS + time_ns - 1, thread_id=thread + 1, event_id=SWITCH,
                    weight=1, stack_id=self.stack(stack), address=lock,
                    wait=WAIT_FUTEX_LOCK if lock else 0)
        self.switch(thread, time_ns, ASLEEP)

    def pause(self, thread, start_ns, sync_end_ns, end_ns, stack):
        self.insert("pause", process_id=1, thread_id=thread + 1, scope="process",
                    start_ns=START_NS + start_ns, sync_end_ns=START_NS + sync_end_ns,
                    end_ns=START_NS + end_ns, stack_id=self.stack(stack))

    def counter(self, name, cpus, length_ns):
        """Of CPU time, which is used at a steady rate."""
        series = self.insert("series", name=name, kind="counter", unit="ns", scale=1)
        for time_ns in range(0, length_ns + 1, 100 * MS):
            self.insert("reading", series_id=series, time_ns=START_NS + time_ns, value=cpus * time_ns)

    def save(self, path):
        self.db.commit()
        with contextlib.closing(sqlite3.connect(path)) as file, contextlib.closing(self.db):
            self.db.backup(file)
        return path


def pausing(length_ns=4 * S, pause_ns=20 * MS, seed=0, odd_name="compact"):
    """Pauses for about `pause_ns` every 100 ms. The pause at 2.05 s is 60 ms longer than that, for
    the second thread is late to stop: it sleeps in `poll`. A third thread is called `odd_name`,
    and so is the function that does the pauses' work."""
    scene = Scene(length_ns, ["main", "db-client", odd_name], SOURCES + ("pauses",))
    jitter = random.Random(seed)
    resumed_ns = 0
    for start_ns in range(50 * MS, length_ns - 100 * MS, 100 * MS):
        late = start_ns == 2050 * MS
        sync_end_ns = start_ns + (60 * MS if late else 200 * US)
        end_ns = sync_end_ns + int(pause_ns * jitter.uniform(0.7, 1.3))
        scene.run(0, resumed_ns, start_ns, "main;serve;parse")
        scene.run(1, resumed_ns, start_ns - (5 * MS if late else 0), "start;query;decode")
        scene.run(2, resumed_ns, start_ns, "start;render")
        scene.pause(0, start_ns, sync_end_ns, end_ns, "main;serve;collect")
        scene.sleep(0, start_ns + 10 * US, "main;serve;collect;await_threads")
        scene.sleep(2, start_ns + 20 * US, "start;render;park")
        if late:
            scene.sleep(1, start_ns - 5 * MS, "start;query;PQexec;poll")
            scene.switch(1, sync_end_ns - 100 * US, RUNNING)
        scene.sleep(1, sync_end_ns - 10 * US, "start;query;park")
        scene.run(0, sync_end_ns, end_ns, f"main;serve;collect;{odd_name}")
        resumed_ns = end_ns
    for thread, stack in enumerate(["main;serve;parse", "start;query;decode", "start;render"]):
        scene.run(thread, resumed_ns, length_ns, stack)
    return scene


def steady(length_ns=2 * S, sources=SOURCES):
    """Two threads that compute throughout."""
    scene = Scene(length_ns, ["main", "worker"], sources)
    scene.run(0, 0, length_ns, "main;serve;parse")
    scene.run(1, 0, length_ns, "start;render")
    return scene


def queueing(length_ns=4 * S, hold_ns=4 * MS):
    """Three threads compute for a second, and then take turns at LOCK, for `hold_ns` each."""
    scene = Scene(length_ns, ["first", "second", "third"])
    for thread in range(3):
        scene.run(thread, 0, S + thread * hold_ns // 1000, "start;serve;parse")
        if thread:
            scene.sleep(thread, S + thread * hold_ns // 1000, "start;serve;lock_table", LOCK)
    for turn, start_ns in enumerate(range(S, length_ns - hold_ns + 1, hold_ns)):
        scene.run(turn % 3, start_ns, start_ns + hold_ns, "start;serve;rebuild_index")
        scene.sleep(turn % 3, start_ns + hold_ns, "start;serve;lock_table", LOCK)
    return scene


def slow_memory():
    """For 30 s, in the middle ten of which memory takes three times its usual 100 ns."""
    scene = Scene(30 * S, ["main"], [])
    latency = scene.insert("series", name="canary.latency", kind="gauge", unit="ns", scale=1)
    scene.counter("target.cpu", 0.5, 30 * S)
    for time_ns in range(0, 30 * S + 1, 100 * MS):
        scene.insert("reading", series_id=latency, time_ns=START_NS + time_ns,
                     value=300 if 10 * S < time_ns <= 20 * S else 100)
    return scene


def busy(seconds):
    """Eight threads, each of which wakes about 25 times a second and then runs for 5 ms on one of
    4,096 paths of 30 frames with long names. The world stops ten times a second."""
    scene = Scene(seconds * S, [f"worker-{n}" for n in range(8)], SOURCES + ("pauses",))
    chance = random.Random(1)
    paths = [";".join(f"service::module{depth}::Handler<{n >> max(0, 22 - 2 * depth) & 1023}>::"
                      "process(Request const&)" for depth in range(30)) for n in range(4096)]
    for thread in range(8):
        time_ns = 0
        while time_ns < seconds * S - 100 * MS:
            scene.switch(thread, time_ns, WOKEN)
            time_ns += chance.randrange(10 * US, MS)
            scene.run(thread, time_ns, time_ns + 5 * MS, chance.choice(paths))
            scene.sleep(thread, time_ns + 5 * MS, "start;serve;epoll_wait")
            time_ns += chance.randrange(6 * MS, 74 * MS)
    for start_ns in range(50 * MS, seconds * S - S, 100 * MS):
        length_ns = min(90 * MS, int(chance.paretovariate(2) * 300 * US))
        scene.pause(0, start_ns, start_ns + 50 * US, start_ns + length_ns, "main;collect")
    return scene


STALLS = {1000 * MS: 600 * MS, 3500 * MS: 100 * MS}
CLIENTS = 3


def serving(stalls=STALLS, length_ns=6 * S, usual_ns=200 * US, seed=0, culprit="scan_keys"):
    """A loop answers a request every 2 ms. In each stall it runs `culprit`, and CLIENTS requests wait."""
    scene, chance = Scene(length_ns, ["loop"], SOURCES + ("requests",)), random.Random(seed)
    listener = scene.insert("resource", kind="listener", name=":80")
    now_ns = 0
    while now_ns < length_ns:
        work_ns = stalls.get(now_ns, 0)
        scene.run(0, now_ns, now_ns + (work_ns or 200 * US), f"main;serve;{culprit if work_ns else 'answer'}")
        scene.sleep(0, now_ns + (work_ns or 200 * US), "main;serve;epoll_wait")
        for client in range(CLIENTS if work_ns else 0):
            start_ns, end_ns = START_NS + now_ns + client * MS, START_NS + now_ns + work_ns
            scene.insert("request", process_id=1, listener_id=listener, connection=client, start_ns=start_ns,
                         last_arrival_ns=start_ns, read_ns=end_ns if client else start_ns, end_ns=end_ns,
                         reader_id=1, sender_id=1, outcome="answered", quick_before=100)
        now_ns += work_ns + 2 * MS
    for start_ns in range(0, length_ns, 500 * MS):
        ended = [(ns, CLIENTS) for at, ns in stalls.items() if start_ns <= at + ns < start_ns + 500 * MS]
        for ns, count in [(round(usual_ns * chance.uniform(0.8, 1.25)), 250), *ended]:
            scene.insert("histogram", source="requests", resource_id=listener, start_ns=START_NS + start_ns,
                         end_ns=START_NS + start_ns + 500 * MS, low_ns=ns * 19 // 20, high_ns=ns, count=count)
    return scene


def in_processes(scene, count):
    """Deals a scene's threads out among processes, in runs. Each one's pid is its first thread's."""
    (threads,), = scene.db.execute("SELECT count(*) FROM thread")
    each = threads // count
    for index in range(1, count):
        scene.insert("process", id=index + 1, pid=4121 + index * each, name=f"shard{index}", start_ns=START_NS)
    scene.db.execute("UPDATE thread SET process_id = 1 + (id - 1) / ?", [each])
    return scene


def crowd():
    """104 threads in 4 processes, for 2 s. All run `parse` for 100 ms but `indexer`, the 91st, which runs
    `merge_segments` for 10 ms. Thread 0 also runs 40 functions named `tiny_N`, each for 1 ms."""
    scene = Scene(2 * S, ["indexer" if n == 90 else f"pool-{n}" for n in range(104)])
    for thread in range(104):
        start_ns, length_ns = 15 * MS * thread, (10 if thread == 90 else 100) * MS
        scene.run(thread, start_ns, start_ns + length_ns, "start;" + ("merge_segments" if thread == 90 else "parse"))
        scene.sleep(thread, start_ns + length_ns, "start;await_work")
    for n in range(40):
        scene.run(0, S + n * MS, S + (n + 1) * MS, f"start;tiny_{n};tiny_leaf")
    scene.sleep(0, S + 40 * MS, "start;await_work")
    return in_processes(scene, 4)


def long_service(seconds, processes, every_ns):
    """Single-threaded processes that each serve a request about `every_ns`, in 1 ms on one of 4,096 paths of 30
    frames with long names. Every 10 s one of them has a spike, in which it runs `spike_N` for 30 to 40 ms, between
    10 ms of `before_N` and 10 ms of `after_N`. Returns the scene and the spikes, as (thread, start_ns, end_ns)."""
    scene = Scene(seconds * S, [f"worker-{n}" for n in range(processes)], SOURCES + ("requests",))
    listener, chance = scene.insert("resource", kind="listener", name=":80"), random.Random(1)
    paths = [";".join(f"service::module{depth}::Handler<{n >> max(0, 22 - 2 * depth) & 1023}>::"
                      "process(Request const&)" for depth in range(30)) for n in range(4096)]
    spikes = [(n % processes, at_ns, at_ns + chance.randrange(30, 41) * MS)
              for n, at_ns in enumerate(range(5 * S, seconds * S - S, 10 * S))]
    for thread in range(processes):
        own, time_ns = [(n, *spike[1:]) for n, spike in enumerate(spikes) if spike[0] == thread], 0
        while time_ns < seconds * S - 2 * every_ns:
            if own and time_ns > own[0][1] - 2 * every_ns - 20 * MS:
                n, start_ns, end_ns = own.pop(0)
                scene.run(thread, start_ns - 10 * MS, start_ns, f"main;before_{n}")
                scene.run(thread, start_ns, end_ns, f"main;spike_{n}")
                scene.run(thread, end_ns, end_ns + 10 * MS, f"main;after_{n}")
                scene.insert("request", process_id=thread + 1, listener_id=listener, connection=thread,
                             start_ns=START_NS + start_ns, last_arrival_ns=START_NS + start_ns,
                             read_ns=START_NS + start_ns, end_ns=START_NS + end_ns, reader_id=thread + 1,
                             sender_id=thread + 1, outcome="answered", quick_before=100)
                time_ns = end_ns + 9 * MS
            else:
                scene.run(thread, time_ns, time_ns + MS, chance.choice(paths))
            scene.sleep(thread, time_ns + MS, "main;epoll_wait")
            time_ns += chance.randrange(2 * MS, 2 * every_ns)
    for start_ns in range(START_NS, START_NS + seconds * S, S):
        scene.insert("histogram", source="requests", resource_id=listener, start_ns=start_ns, end_ns=start_ns + S,
                     low_ns=MS, high_ns=MS * 9 // 8, count=processes * S // every_ns)
    return in_processes(scene, processes), spikes
