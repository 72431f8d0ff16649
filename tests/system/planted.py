"""Stalls planted in running servers, and what looks like one but is none. scoring.py records them.

A case prepares its server, and yields a function that makes the trouble once. What that returns
fills the {fields} of the case's patterns.
"""
import contextlib
import dataclasses
import fcntl
import os
import signal
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import test_frozen
import test_off_cpu
from harness import build_c, need, spawner, wait_until
from servers import HTTP, SERVERS, Load, Python, Server


class Shop(Server):
    def command(self):
        os.mkfifo(self.folder / "prices")
        (self.folder / "prices").chmod(0o666)
        (self.folder / "ledger").touch()
        return [build_c("shop_server.c"), self.port]


class SQLite(Server):
    """Has no socket: it reads queries from one pipe, and answers into another."""
    rate = 1000

    def command(self):
        self.pipes, self.turn = [], threading.Lock()
        for name in "queries", "answers":
            os.mkfifo(self.folder / name)
            (self.folder / name).chmod(0o666)
            self.pipes.append(open(self.folder / name, "r+b", buffering=0))
        return ["sh", "-c", f"exec {need('sqlite3')} -init /dev/null <queries >answers"]

    def is_ready(self):
        return self.ask("SELECT 1;\n")

    def ask(self, request, end_of_reply=None):
        with self.turn:
            self.pipes[0].write(request.encode())
            return self.pipes[1].read(4096)

    @contextlib.contextmanager
    def load(self, rate=None, connections=1, exchange=None):
        load, done = Load(), threading.Event()

        def keep_asking():
            while not done.wait(1 / rate if rate < PEAK else 0):
                load.requests.append(timed_ask(self, "SELECT 1;\n", "\n"))

        client = threading.Thread(target=keep_asking)
        client.start()
        try:
            yield load
        finally:
            done.set()
            client.join()


class Batch(Server):
    """Has no clients: it compresses, writes and sleeps by turns."""

    def command(self):
        step = f"gzip -c {need('/usr/bin/python3')} | dd of=packed conv=fsync status=none; sleep 0.1"
        return ["sh", "-c", f"for round in $(seq 1000); do {step}; done"]

    def is_ready(self):
        return True

    def load(self, *_):
        return contextlib.nullcontext(Load())


PEAK = 10**7  # a rate at which each connection asks again as soon as it is answered
MODERATE_AND_PEAK = ("moderate", "peak")


@dataclasses.dataclass
class Case:
    server: object
    prepare: object
    # Patterns for the first finding's words. Without `cause` there must be no finding and no spike.
    cause: str = None  # the kind of cause: a finding that gives another is wrong
    names: tuple = ()  # what it must also name to be right
    is_steady: bool = False  # waits overlap, so a spike may outlast any one request
    exchange: tuple = None
    rate: int = None
    connections: int = 8
    loads: tuple = MODERATE_AND_PEAK


CASES = {}


def case(server, cause=None, *names, **options):
    def register(prepare):
        name = prepare.__name__.replace("_", "-")
        CASES[name] = Case(server, contextlib.contextmanager(prepare), cause, names, **options)
    return register


def get(path):
    return HTTP[0].replace("/orders/7", path), HTTP[1]


def timed_ask(server, *exchange):
    start_ns = time.monotonic_ns()
    server.ask(*exchange)
    return {"due_ns": start_ns, "start_ns": start_ns, "end_ns": time.monotonic_ns()}


def asking(server, *exchange, at_once=1, **fields):
    """The trouble is a request, whose latency counts among the clients'."""
    def ask():
        requests = []
        clients = [threading.Thread(target=lambda: requests.append(timed_ask(server, *exchange)))
                   for _ in range(at_once)]
        for act in threading.Thread.start, threading.Thread.join:
            for client in clients:
                act(client)
        assert len(requests) == at_once
        return {"requests": requests, **fields}
    return ask


def during(holding, seconds):
    """The trouble is a state, which a context manager keeps up."""
    def hold():
        with holding():
            time.sleep(seconds)
    return hold


@contextlib.contextmanager
def slow_peer(kind):
    """Gives the port of a peer that takes 300 ms to answer."""
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(0.3)
            if kind == "UDP":
                self.request[1].sendto(b"!", self.client_address)
            else:
                self.request.sendall(self.request.recv(1))

    with getattr(socketserver, f"Threading{kind}Server")(("127.0.0.1", 0), Handler) as peer:
        threading.Thread(target=peer.serve_forever, args=[0.1]).start()
        try:
            yield peer.server_address[1]
        finally:
            peer.shutdown()


@contextlib.contextmanager
def locked(path):
    with path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


RUNNING = "was running in"


@case("redis", RUNNING, "keysCommand")
def redis_keys(server):
    server.ask("DEBUG POPULATE 1000000\r\n", "OK\r\n")
    yield asking(server, "KEYS nomatch*\r\n", "*0\r\n")


@case("redis", r"\bdisk\b", "fdatasync < .*flushAppendOnlyFile", is_steady=True,
      exchange=("SET greeting hello\r\n", "OK\r\n"), rate=1000)
def redis_fsync(server):
    server.ask("CONFIG SET appendonly yes appendfsync always\r\n", "OK\r\n")

    def write():
        subprocess.run(["dd", "if=/dev/zero", "of=backup", "bs=1M", "count=1000", "conv=fsync",
                        "status=none"], check=True)
    yield write


@case("redis", "for a CPU", "sha256sum", is_steady=True)
def redis_rivals(server):
    os.setpriority(os.PRIO_PROCESS, server.pid, min(19, os.getpriority(os.PRIO_PROCESS, 0) + 19))

    @contextlib.contextmanager
    def rivals():
        with spawner() as spawn:
            for _ in range(2 * len(os.sched_getaffinity(0))):
                spawn("prlimit", "--cpu=5", "sha256sum", "/dev/zero")
            yield
    yield during(rivals, 0.7)


@case("nginx", r"\bpipe\b", "write")
def nginx_log_pipe(server):
    log = server.folder / "access.log"
    log.unlink()
    os.mkfifo(log)
    log.chmod(0o666)
    with spawner() as spawn:
        reader = spawn("cat", log, stdout=subprocess.DEVNULL)
        os.kill(server.pid, signal.SIGUSR1)  # reopens it
        yield during(lambda: test_frozen.by_signal(reader.pid), 0.4)


def in_transaction(server, *steps):
    def run():
        commands = [f"--command={step}" for step in ["SELECT pg_backend_pid()", "BEGIN", *steps, "COMMIT"]]
        output = subprocess.check_output(server.client("psql", "-XAtq", *commands))
        return {"holder": int(output.split()[0])}
    return run


@case("postgresql", "blocked in ProcSleep.*pg_sleep", "pid {holder}")
def postgresql_row_lock(server):
    yield in_transaction(server, "UPDATE pgbench_branches SET bbalance = 0", "SELECT pg_sleep(.5)")


@case("node", r"\bchild\b|\bsleep\b", "exportOrders")
def node_exec_sync(server):
    yield asking(server, *get("/export"))


@case("java", r"127\.0\.0\.1:{peer}", "fetchQuote")
def java_starved_pool(server):
    with slow_peer("TCP") as port:
        yield asking(server, *get(f"/quote?{port}"), at_once=4, peer=port)


def held_in(function):
    """The first of the program's own functions that is named for the holder."""
    return rf"(was held|which was [a-zA-Z/ ]+?) in (\S+( \S+\))? < (\.\.\. < )?)?(void )?{function}\b"


@case("java", "convoy", held_in("JavaServer.book"), is_steady=True, exchange=get("/book"), connections=12,
      loads=["peak"])
def java_lock(server):
    yield lambda: time.sleep(0.5)


@case("java", "convoy|blocked", held_in("JavaServer.reindex"), exchange=get("/search"))
def java_write_lock(server):
    yield asking(server, *get("/reindex"))


@case("java", "convoy", held_in("JavaServer.(debit|credit)"), is_steady=True, exchange=get("/transfer"),
      connections=12, loads=["peak"])
def java_monitor(server):
    yield lambda: time.sleep(0.5)


@case("go", "on a lock", held_in("main.restock"), "asleep", exchange=get("/stock"))
def go_mutex(server):
    yield asking(server, *get("/restock"))


@case("go", "on a lock", "running in main.recount", exchange=get("/stock"))
def go_mutex_computes(server):
    yield asking(server, *get("/recount"))


@case("go", "on a lock", held_in("main.exportPrices"), "waiting for I/O", exchange=get("/price"))
def go_slow_reader(server):
    """It keeps a writer waiting, and that one all other readers."""
    def export():
        writer = threading.Timer(0.02, server.ask, get("/reprice"))
        writer.start()
        own = asking(server, *get(f"/export?{port}"))()
        writer.join()
        return own
    with slow_peer("TCP") as port:
        yield export


@case("go", "convoy", held_in("main.book"), is_steady=True, exchange=get("/book"), connections=12,
      loads=["peak"])
def go_convoy(server):
    yield lambda: time.sleep(0.5)


@case(Python, "the GIL", held_in("build_report"), is_steady=True, rate=300)
def python_gil(server):
    def compute():
        server.ask(*get("/report"))
        time.sleep(1)
    yield compute


@case(Python, "blocked on the GIL", held_in("check_address"), rate=300)
def python_gil_one_call(server):
    yield asking(server, *get("/check"))


@case(Python, "convoy", held_in("book"), is_steady=True, exchange=get("/book"), connections=12,
      loads=["peak"])
def python_lock(server):
    yield lambda: time.sleep(0.5)


@case(Shop, "mmap_lock", "rebuild_index", exchange=get("/picture"))
def shop_mmap_lock(server):
    def rebuild():
        os.kill(server.pid, signal.SIGUSR1)
        time.sleep(0.1)
        wait_until(lambda: "sigtimedwait" in Path(f"/proc/{server.pid}/wchan").read_text(), "the index")
    yield rebuild


@case("redis", r"\btimer\b", "debugCommand")
def redis_sleep(server):
    yield asking(server, "DEBUG SLEEP 0.15\r\n", "OK\r\n")


@case(Shop, "file lock|lock on a file", "read_ledger", exchange=get("/ledger"))
def shop_file_lock(server):
    yield during(lambda: locked(server.folder / "ledger"), 0.25)


@case(Shop, r"\bpipe\b", "reload_prices", exchange=get("/price"))
def shop_mutex_across_read(server):
    def reload():
        threading.Timer(0.25, (server.folder / "prices").write_text, ["7"]).start()
        return asking(server, *get("/reload"))()
    yield reload


@case("postgresql", "blocked in ProcSleep.*pid {holder}", "its own client|pq_getbyte")
def postgresql_idle_holder(server):
    yield in_transaction(server, "LOCK TABLE pgbench_history", r"\! sleep 0.3")


@case(Python, r"127\.0\.0\.1:{peer}", "resolve")
def python_slow_resolver(server):
    with slow_peer("UDP") as port:
        yield asking(server, *get(f"/resolve?{port}"), peer=port)


# OpenSSL's assembly keeps the way to its caller below the stack pointer, which the kernel does not copy.
@case("node", RUNNING, "checkPassword|sha512_block")
def node_computes(server):
    yield asking(server, *get("/login"))


@case("memcached", "frozen|stopped")
def memcached_frozen(server):
    yield during(lambda: test_frozen.by_signal(server.pid), 0.2)


@case("go", "quota", is_steady=True)
def go_quota(server):
    with test_off_cpu.quota_cgroup() as limit:
        group = Path(limit(10**6)[2].split()[3])  # its cgroup.procs
        group.write_text(str(server.pid))

        @contextlib.contextmanager
        def tight():
            limit(2000)
            yield
            limit(10**6)
        try:
            yield during(tight, 0.5)
        finally:
            (group.parents[2] / group.name).write_text(str(server.pid))


@case(SQLite, RUNNING, "sqlite3_step|sqlite3VdbeExec")
def sqlite_slow_query(server):
    yield asking(server, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000) "
                         "SELECT sum(i) FROM n;\n", "\n")


def undisturbed(server):
    yield lambda: time.sleep(0.5)


for twin in [*SERVERS.values(), Shop, SQLite]:
    CASES[f"twin-{twin.__name__.lower()}"] = Case(twin, contextlib.contextmanager(undisturbed), loads=["moderate"])

# Each has a lock that is free, and hands its work to consumers that wait on a queue.
for twin in SERVERS["go"], SERVERS["java"], Python:
    CASES[f"queue-{twin.__name__.lower()}"] = Case(twin, contextlib.contextmanager(undisturbed), loads=["moderate"],
                                                   exchange=get("/enqueue"), rate=1000)

CASES["saturated-loop"] = Case("redis", contextlib.contextmanager(undisturbed), loads=["peak"], connections=16,
                               exchange=('EVAL "for i = 1, 20000 do end return 1" 0\r\n', ":1\r\n"))
CASES["idle-connections"] = Case(Python, contextlib.contextmanager(undisturbed), loads=["moderate"],
                                 connections=32, rate=100)
CASES["batch-job"] = Case(Batch, contextlib.contextmanager(undisturbed), loads=["moderate"])


@case("redis", loads=["moderate"])
def long_polls(server):
    with server.load(PEAK, 4, ("BLPOP jobs 0.2\r\n", "*-1\r\n")):
        yield lambda: time.sleep(0.5)


@case(Python, loads=["moderate"])
def slow_client(server):
    def dawdle():
        with socket.create_connection(("127.0.0.1", server.port)) as connection:
            for part in HTTP[0][:10], HTTP[0][10:30], HTTP[0][30:]:
                time.sleep(0.2)
                connection.sendall(part.encode())
            assert connection.recv(4096).endswith(HTTP[1].encode())
    yield dawdle


@case(Shop, loads=["moderate"])
def background_blocks(server):
    def block():
        with locked(server.folder / "ledger"):
            os.kill(server.pid, signal.SIGUSR2)
            time.sleep(0.4)
    yield block
