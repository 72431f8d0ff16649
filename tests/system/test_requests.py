"""Requests, as the server's sockets show them, against what their clients measured."""
import contextlib
import ctypes
import json
import math
import os
import signal
import socket
import ssl
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (MS, WORKLOADS, analyze, need, need_bpf, query, record, stallscope, start_recording,
                     variants, wait_until, watched_ms)
from noted import notes
from servers import SERVERS, running
from toolchains import dotnet_command

pytestmark = pytest.mark.root
TICK_NS = round(time.clock_getres(6) * 1e9)  # CLOCK_MONOTONIC_COARSE moves with the kernel's jiffies


@pytest.fixture(autouse=True)
def hooks():
    need_bpf()
    if b"sock_send_length" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
        pytest.skip("needs the socket tracepoints of Linux 6.3")


class LineServer:
    def __init__(self, spawn, prefix=()):
        self.process = spawn(*prefix, sys.executable, WORKLOADS / "line_server.py", stdin=subprocess.PIPE)
        self.pid = self.process.pid

    def connect(self, kind="ipv4"):
        """A client of a new listener."""
        print(kind, file=self.process.stdin, flush=True)
        return Client(json.loads(self.process.stdout.readline()), kind)


class Client:
    def __init__(self, address, kind="ipv4"):
        self.address, self.latencies = address, []
        is_unix = isinstance(address, str)
        self.name = address if is_unix else f":{address[1]}"
        if is_unix:
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address[:2])
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if kind == "tls":
            self.socket = ssl.create_default_context(cafile="cert.pem").wrap_socket(
                self.socket, server_hostname="localhost")
        self.replies = self.socket.makefile("rb")

    def say(self, text):
        self.socket.sendall(text.encode())

    def ask(self, text):
        start_ns = time.monotonic_ns()
        self.say(text)
        for _ in range(text.count("\n")):
            assert self.replies.readline()
        self.latencies.append(time.monotonic_ns() - start_ns)
        return self.latencies[-1]


@contextlib.contextmanager
def recording(spawn, pid, *options):
    recorder = start_recording(spawn, "--engine", "bpf", "-p", pid, *options)
    yield
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(timeout=60) == 0, recorder.stderr.read()


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def by_listener():
    return {listener["name"]: listener for listener in analyze()["requests"]["listeners"]}


def last_rows(name):
    """(outcome, length, whether it was read) of each connection's latest slow row at a listener."""
    return [row[:3] for row in query("""
        SELECT outcome, end_ns - last_arrival_ns, read_ns IS NOT NULL, max(end_ns + (outcome != 'waiting'))
        FROM request JOIN resource ON resource.id = listener_id
        WHERE name = ? AND end_ns - last_arrival_ns > 8e6 GROUP BY connection""", name)]


def p99(latencies):
    return sorted(latencies)[math.ceil(0.99 * len(latencies)) - 1]


def mixed_load(client, lines=1):
    for i in range(300):
        client.ask(f"work {100 + i // 30 if i % 30 == 7 else 0}\n" + "work 0\n" * (lines - 1))


def assert_matches(seen, latencies):
    assert seen["count"] == pytest.approx(len(latencies), rel=0.02)
    assert seen["p99_ns"] == pytest.approx(p99(latencies), rel=0.1)
    assert seen["max_ns"] == pytest.approx(max(latencies), rel=0.1)


@pytest.mark.timed
def test_counts_and_latencies_are_the_clients(spawn):
    subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
                    "-keyout", "cert.pem", "-out", "cert.pem"], check=True, capture_output=True)
    server = LineServer(spawn)
    clients = {kind: server.connect(kind) for kind in ["ipv4", "unix"]}
    for client in clients.values():  # these are older than the attach
        client.ask("work 0\n")
        client.latencies.clear()
    with recording(spawn, server.pid, "--budget", "off"):
        clients |= {kind: server.connect(kind) for kind in ["ipv6", "tls", "forks"]}
        pipelining = server.connect()
        together(lambda: mixed_load(pipelining, lines=16),
                 *[lambda client=client: mixed_load(client) for client in clients.values()])
    seen = by_listener()
    for client in [*clients.values(), pipelining]:
        assert_matches(seen[client.name], client.latencies)
    requests = analyze()["requests"]
    assert requests["evidence"] == "exact"
    assert sorted(requests["ports"]) == sorted(int(name[1:]) for name in seen if name[0] == ":")
    assert f": {requests['count']} requests, p99 1" in stallscope("analyze", "out.db").stdout.splitlines()[0]


@contextlib.contextmanager
def network_of(pid):
    """The calling thread's new sockets are in that process's network namespace."""
    with open("/proc/thread-self/ns/net") as own, open(f"/proc/{pid}/ns/net") as other:
        assert ctypes.CDLL(None).setns(other.fileno(), 0) == 0
        try:
            yield
        finally:
            assert ctypes.CDLL(None).setns(own.fileno(), 0) == 0


@pytest.mark.full
def test_a_server_in_its_own_network_namespace(spawn):
    outsider = LineServer(spawn).connect()
    server = LineServer(spawn, [need("unshare"), "--net", "sh", "-c",
                                f'{need("ip")} link set lo up && exec "$@"', "sh"])
    wait_until(lambda: os.readlink(f"/proc/{server.pid}/ns/net") != os.readlink("/proc/self/ns/net"),
               "its namespace")
    with network_of(server.pid):
        client = server.connect(f"127.0.0.1{outsider.name}")  # the same address as outside
    with recording(spawn, server.pid):
        together(lambda: mixed_load(client), lambda: outsider.ask("work 500\n"))
    assert_matches(analyze()["requests"], client.latencies)


def test_nothing_is_kept_of_outgoing_connections_or_of_other_servers(spawn):
    server, other = LineServer(spawn), LineServer(spawn)
    client, upstream = server.connect(), other.connect()
    with recording(spawn, server.pid):
        neighbour = other.connect(f"127.0.0.2{client.name}")
        neighbour.say("work 60000\n")
        other.connect("deaf").say("work 0\n")
        other.connect("unix").ask("work 50\n")
        client.ask(f"call {upstream.address[1]}\n")
    assert {name: seen["count"] for name, seen in by_listener().items()} == {client.name: 1}
    assert query("SELECT count(DISTINCT connection) FROM request") == [(1,)]


def send_in_halves(client):
    client.say("wor")
    time.sleep(0.3)
    client.ask("k 0\n")


def send_what_needs_no_reply(client):
    client.say("note 0\n")
    time.sleep(0.3)
    client.ask("work 0\n")


def wait_for_a_push(client):
    client.ask("push 300\n")
    assert client.replies.readline() == b"news\n"


def read_slowly(client):
    client.say("send 0\n")
    time.sleep(0.15)
    client.say("work 0\n")
    time.sleep(0.15)
    assert len(client.replies.readline()) == 8_000_001 and client.replies.readline() == b"done\n"


def be_greeted(client):
    assert client.replies.readline() == b"hello\n"
    client.ask("work 0\n")


def is_in_bursts():
    return query("SELECT 1 FROM coverage WHERE source = 'requests' AND evidence = 'sampled'")


@pytest.mark.timed
@variants("budget", ["off", "0.001%"])
def test_the_clients_time_is_not_the_servers(spawn, budget):
    server = LineServer(spawn)
    habits = [send_in_halves, send_what_needs_no_reply, wait_for_a_push, read_slowly]
    with recording(spawn, server.pid, "--budget", budget):
        tcp, unix = server.connect(), server.connect("unix")
        if budget != "off":
            wait_until(lambda: tcp.ask("work 0\n") and is_in_bursts(), "bursts")
        together(*[lambda habit=habit, client=Client(first.address): habit(client)
                   for habit in habits for first in [tcp, unix]])
        greeted = server.connect("greets")
        be_greeted(greeted)
        slow = {client.name: Client(client.address).ask("work 100\n") for client in [tcp, unix]}
    seen = by_listener()
    assert seen[greeted.name]["count"] == 1 and seen[greeted.name]["max_ns"] < 50 * MS
    for name, latency_ns in slow.items():
        assert seen[name]["max_ns"] == pytest.approx(latency_ns, abs=10 * MS + TICK_NS)


def chat(client, count=100):
    for _ in range(count):
        client.ask("work 0\n")


@pytest.mark.timed
@variants("kind, budget", [("ipv4", "off"), ("unix", "off"), ("forks", "off"), ("ipv4", "0.001%")])
def test_an_answer_that_stalls_between_its_sends(spawn, kind, budget):
    server = LineServer(spawn)
    with recording(spawn, server.pid, "--budget", budget):
        client = server.connect(kind)
        if budget != "off":
            wait_until(lambda: client.ask("work 0\n") and is_in_bursts(), "bursts")
        stalls = []
        for line, cause in [("doze 200", "timer"), ("grind 300", "code"), ("grind-thrice 150", "code")]:
            chat(client, 50)
            stalls.append((client.ask(f"{line}\n"), f"cause.{cause}"))
            time.sleep(0.05)
    report = analyze()
    spikes = sorted((spike for spike in report["spikes"] if spike["end_ns"] - spike["start_ns"] > 150 * MS),
                    key=lambda spike: spike["start_ns"])
    assert [(spike["end_ns"] - spike["start_ns"], spike["cause"]["code"], spike["requests"]) for spike in spikes] == [
        (pytest.approx(latency_ns, rel=0.1), cause, 1) for latency_ns, cause in stalls]
    assert {"blocked.timer", "blocked.code"} <= {finding["code"] for finding in report["findings"]}
    assert report["requests"]["count"] == len(client.latencies)
    assert report["requests"]["max_ns"] == pytest.approx(max(client.latencies), rel=0.1)
    if budget == "off":
        assert_matches(report["requests"], client.latencies)


@pytest.mark.timed
@variants("line", ["grind 2", "grind 30", "doze 30"])
def test_answers_that_always_come_in_two_parts(spawn, line):
    server = LineServer(spawn)
    client = server.connect()
    with recording(spawn, server.pid, "--budget", "off"):
        for _ in range(60):
            client.ask(f"{line}\n")
    report = analyze()
    median_ns = statistics.median(client.latencies)
    assert report["requests"]["count"] == len(client.latencies)
    # The client's time has its own waits for a CPU too. A bucket is an eighth wide.
    assert int(line.split()[1]) * MS * 7 / 8 <= report["requests"]["p50_ns"] <= median_ns * 9 / 8
    assert len(report["spikes"]) <= sum(latency_ns > 5 * median_ns for latency_ns in client.latencies)


@pytest.mark.timed
def test_more_answers_with_gaps_than_have_rows(spawn):
    server = LineServer(spawn)
    first = server.connect()
    clients = [Client(first.address) for _ in range(16)]
    with recording(spawn, server.pid, "--budget", "off"):
        together(*[lambda client=client: [client.ask("doze 25\n") for _ in range(60)] for client in clients])
        stall_ns = clients[0].ask("doze 500\n")
        clients[0].ask("doze 25\n")
    latencies = [latency_ns for client in clients for latency_ns in client.latencies]
    median_ns, report = statistics.median(latencies), analyze()
    assert query("SELECT count(*) FROM resumption")[0][0] < report["requests"]["count"] == len(latencies)
    assert 25 * MS <= report["requests"]["p50_ns"] <= median_ns * 9 / 8
    assert report["requests"]["max_ns"] == pytest.approx(stall_ns, rel=0.1)
    assert 1 <= len(report["spikes"]) <= sum(latency_ns > 5 * median_ns for latency_ns in latencies)


def take_a_stream(line):
    return lambda client: client.ask(line)


def leave_a_heartbeat(client):
    client.say("beat 250\n")
    assert client.replies.read(12) == b"piece piece "


def stay_idle(client):
    chat(client, 20)
    client.ask("linger 300\n")
    assert client.replies.readline() == b"bye\n"


def read_pieces_slowly(client):
    client.say("flood 0\n")
    time.sleep(0.3)
    assert len(client.replies.readline()) == 8_000_005


@pytest.mark.timed
@variants("kind", ["ipv4", "unix"])
def test_pushes_and_streams_are_no_slow_answers(spawn, kind):
    server = LineServer(spawn)
    with recording(spawn, server.pid, "--budget", "off"):
        first = server.connect(kind)
        chat(first)
        Client(first.address).ask("render 20\n")
        habits = [wait_for_a_push, take_a_stream("drip 100\n"), take_a_stream("await 300\n"), leave_a_heartbeat,
                  stay_idle, read_pieces_slowly]
        clients = [Client(first.address) for _ in habits]
        together(*[lambda habit=habit, client=client: habit(client) for habit, client in zip(habits, clients)])
    report = analyze()
    assert report["requests"]["count"] == 100 + 1 + len(habits) + 20
    assert report["requests"]["resumed"] >= len(habits)
    assert report["requests"]["max_ns"] < 100 * MS
    assert [finding["code"] for finding in report["findings"] if finding["code"].startswith("blocked")] == []


@pytest.mark.full
def test_requests_that_get_no_answer(spawn):
    server = LineServer(spawn)
    queued, queued_unix = server.connect("deaf"), server.connect("unix-deaf")
    queued.say("work 0\n")  # before the attach
    with recording(spawn, server.pid):
        began_ns = time.monotonic_ns()
        hung, dropped, behind = server.connect(), server.connect(), server.connect()
        hung.say("work 60000\n")
        queued_unix.say("work 0\n")
        dropped.say("drop 400\n")
        assert dropped.replies.readline() == b""
        wait_until(lambda: last_rows(hung.name), "the hang to show while it lasts")
        os.kill(server.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        behind.say("work 0\n")
        time.sleep(0.3)
        waited_ns = time.monotonic_ns() - began_ns
    for client, was_read in [(hung, True), (queued, False), (queued_unix, False)]:
        assert last_rows(client.name) == [("waiting", pytest.approx(waited_ns, abs=150 * MS), was_read)]
    assert last_rows(behind.name) == [("waiting", pytest.approx(350 * MS, abs=100 * MS), False)]
    assert last_rows(dropped.name) == [("unanswered", pytest.approx(350 * MS, abs=100 * MS), True)]
    requests = analyze()["requests"]
    assert (requests["count"], requests["waiting"], requests["unanswered"]) == (0, 4, 1)


def within_recording(load):
    (start_ns, end_ns), = query("SELECT min(start_ns), max(end_ns) FROM coverage WHERE source = 'requests'")
    return [request["end_ns"] - request["start_ns"] for request in load.requests
            if start_ns <= request["end_ns"] < end_ns]


@pytest.mark.full
def test_a_stall_at_peak_load_is_not_missed(spawn):
    with running("redis") as server, server.load(rate=1000000, connections=16) as load:
        with recording(spawn, server.pid, "--budget", "0.5%"):
            wait_until(is_in_bursts, "bursts")
            stalls = []
            for length_ms in [30, 60, 100, 250]:
                start_ns = time.monotonic_ns()
                server.ask(f"DEBUG SLEEP {length_ms / 1000}\r\n", "OK\r\n")
                stalls.append((start_ns, time.monotonic_ns(), length_ms * MS - 2 * TICK_NS))
                time.sleep(0.1)
    latencies, requests = within_recording(load), analyze()["requests"]
    assert requests["timed_count"] < requests["count"]
    assert requests["count"] == pytest.approx(len(latencies), rel=0.02)
    assert requests["max_ns"] == pytest.approx(max(latencies), abs=10 * MS + TICK_NS)
    for stall in stalls:
        (kept_waiting,), = query("""SELECT count(DISTINCT connection) FROM request WHERE outcome = 'answered'
                                    AND min(end_ns, ?2) - max(last_arrival_ns, ?1) > ?3""", *stall)
        assert kept_waiting >= 12


@pytest.mark.full
def test_the_recorders_questions_to_a_runtime_are_no_requests():
    record("--engine", "bpf", "--", *dotnet_command("Suspensions.cs"), "churn", watched_ms(400), status=7)
    assert notes("asked.dotnet-events") and analyze()["requests"] is None


@pytest.mark.full
def test_a_jvm_has_requests_only_at_its_own_port(spawn):
    with running("java") as server, server.load(), recording(spawn, server.pid):
        wait_until(lambda: query("SELECT 1 FROM module WHERE kind = 'jit'"), "the JVM's names")
    assert list(by_listener()) == [f":{server.port}"]


@pytest.mark.full
@pytest.mark.parametrize("name", sorted(set(SERVERS) - {"postgresql"}))  # whose client counts transactions
def test_real_servers(spawn, name):
    with running(name) as server, server.load(rate=500, connections=16) as load:
        with recording(spawn, server.pid):
            for _ in range(4):
                time.sleep(0.3)
                os.killpg(server.pid, signal.SIGSTOP)
                time.sleep(0.15)
                os.killpg(server.pid, signal.SIGCONT)
            time.sleep(0.1)
    assert_matches(analyze()["requests"], within_recording(load))


def test_a_program_with_no_clients_has_no_section():
    record("--", "sleep", "0.2")
    assert analyze()["requests"] is None
