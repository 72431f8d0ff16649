"""Real servers, each on a free loopback port, and clients that keep them under a steady load.

    with running("redis") as server, server.load() as load:
        record("-p", server.pid, "--duration", "2s")
    load.requests  # what the client measured, on the recording's clock
"""
import contextlib
import dataclasses
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import CONDA, ORDINARY_USER, S, US, WORKLOADS, build_c, json_lines, need, wait_until
from toolchains import build_go, java_command

DEBIAN = CONDA / "debian"  # where tools/packages unpacks the servers
HTTP = ("GET /orders/7 HTTP/1.1\r\nHost: localhost\r\n\r\n", '"done"}')


@dataclasses.dataclass
class Load:
    requests: list = dataclasses.field(default_factory=list)  # due_ns, start_ns, end_ns; once it ends

    def within(self, start_ns, end_ns):
        """The latencies of the requests that were under way at some moment of that range. They
        count from when each was due, since a stall also keeps later ones from being sent."""
        return [request["end_ns"] - request["due_ns"] for request in self.requests
                if request["due_ns"] < end_ns and request["end_ns"] > start_ns]


class Server:
    """A subclass gives the command, and what a client says and hears."""
    exchange = HTTP  # a request, and the end of its reply
    rate = 3000  # a healthy load, in requests a second
    warm_up_s = 0.3
    stop_signal = signal.SIGTERM

    def __init__(self, folder, port):
        self.folder, self.port, self.pid = folder, port, None

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def prepare(self):
        """Fills it with data, once it is ready."""

    def ask(self, request, end_of_reply):
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(request.encode())
            reply = ""
            while not reply.endswith(end_of_reply):
                part = connection.recv(4096).decode()
                assert part, reply
                reply += part
            return reply

    @contextlib.contextmanager
    def load(self, rate=None, connections=8, exchange=None):
        load = Load()
        command = [build_c("client.c", "-lm"), self.port, rate or self.rate, connections,
                   *(exchange or self.exchange)]
        with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as client:
            try:
                time.sleep(self.warm_up_s)
                yield load
                load.requests = json_lines(client.communicate(timeout=30)[0])
                assert client.returncode == 0
            finally:
                client.kill()


class Redis(Server):
    exchange = ("GET greeting\r\n", "hello\r\n")
    rate = 5000

    def command(self):
        # Debian's server is a link to a program of redis-tools, which tells its job by its name.
        (self.folder / "redis-server").symlink_to(need("redis-check-rdb"))
        return [self.folder / "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", "",
                "--enable-debug-command", "local", "--logfile", "log"]

    def prepare(self):
        self.ask("SET greeting hello\r\n", "OK\r\n")


class Memcached(Server):
    exchange = ("get greeting\r\n", "END\r\n")
    rate = 5000

    def command(self):
        return [need(DEBIAN / "usr/bin/memcached"), "--listen=127.0.0.1", f"--port={self.port}"]

    def prepare(self):
        self.ask("set greeting 0 0 5\r\nhello\r\n", "STORED\r\n")


class Nginx(Server):
    rate = 4000

    def command(self):
        (self.folder / "orders").mkdir()
        (self.folder / "orders" / "7").write_text('{"state":"done"}')
        temporary = "".join(f"{use}_temp_path {use};"
                            for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; worker_processes 2; pid nginx.pid; events {{}}
            http {{ {temporary} access_log access.log; keepalive_requests 1000000000;
                    server {{ listen 127.0.0.1:{self.port}; root .; }} }}""")
        return [need(DEBIAN / "usr/sbin/nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


class PostgreSQL(Server):
    rate = 300
    stop_signal = signal.SIGQUIT

    def program(self, name):
        found = sorted(DEBIAN.glob(f"usr/lib/postgresql/*/bin/{name}"))
        return found[-1] if found else pytest.skip("PostgreSQL is not installed")

    def client(self, name, *arguments):
        return list(map(str, [self.program(name), "-h", "127.0.0.1", "-p", self.port, "-U", "test",
                              *arguments, "postgres"]))

    def command(self):
        subprocess.run([self.program("initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U", "test",
                        "data"], cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **ORDINARY_USER)
        return [self.program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "",
                "-c", "synchronous_commit=off"]  # so that its health does not hang on the disk's

    def is_ready(self):
        return subprocess.run(self.client("pg_isready", "-q", "-d")).returncode == 0

    def prepare(self):
        subprocess.run(self.client("pgbench", "-i", "-s", 1), check=True, capture_output=True)

    @contextlib.contextmanager
    def load(self, rate=None, connections=8, exchange=None):
        assert not exchange, "pgbench has its own"
        load = Load()
        command = self.client("pgbench", "-n", "-l", "-T", 3600, "-R", rate or self.rate, "-c", connections)
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL) as client:
            try:
                time.sleep(self.warm_up_s)
                yield load
                client.send_signal(signal.SIGALRM)  # as if its time were up
                assert client.wait(timeout=30) == 0
            finally:
                client.kill()
        epoch_ns = time.time_ns() - time.monotonic_ns()
        for line in (self.folder / f"pgbench_log.{client.pid}").read_text().splitlines():
            _, _, since_due_us, _, end_s, end_us, lag_us = map(int, line.split())
            end_ns = end_s * S + end_us * US - epoch_ns
            due_ns = end_ns - since_due_us * US
            load.requests.append({"due_ns": due_ns, "start_ns": due_ns + lag_us * US, "end_ns": end_ns})


class Go(Server):
    def command(self):
        return [build_go("go_server.go"), self.port]


class Java(Server):
    rate = 2000
    warm_up_s = 3

    def command(self):
        # A collection that is the first to touch its pages can take long enough to be a finding.
        heap = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"]
        return [*java_command("JavaServer.java", *heap), self.port]


class Node(Server):
    rate = 2000
    warm_up_s = 1

    def command(self):
        (self.folder / "server.js").write_text((WORKLOADS / "node_server.js").read_text())
        return [need("node"), "server.js", self.port]


class Python(Server):
    rate = 1000

    def command(self):
        (self.folder / "server.py").write_text((WORKLOADS / "python_server.py").read_text())
        return [need("/usr/bin/python3"), "server.py", self.port]


SERVERS = {kind.__name__.lower(): kind for kind in Server.__subclasses__()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return placeholder.getsockname()[1]


@contextlib.contextmanager
def running(name, prefix=()):
    """Starts a server as an ordinary user, in a new folder under the current one.
    `name` is one of SERVERS, or a subclass of Server."""
    port, kind = free_port(), SERVERS.get(name, name)
    name = kind.__name__.lower()
    server = kind(Path(f"{name}-{port}").resolve(), port)
    server.folder.mkdir()
    server.folder.chmod(0o777)
    with subprocess.Popen(list(map(str, [*prefix, *server.command()])), cwd=server.folder,
                          preexec_fn=os.setpgrp, **ORDINARY_USER) as process:
        try:
            server.pid = process.pid
            wait_until(lambda: process.poll() is not None or server.is_ready(), f"{name} to listen")
            assert process.poll() is None, f"{name} did not start"
            server.prepare()
            yield server
        finally:
            process.send_signal(server.stop_signal)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=10)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
