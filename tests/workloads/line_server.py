"""A server with a thread for each connection, which does what each line says.

    line_server.py KIND...      prints each listener's address, and opens more for lines of stdin

A KIND is ipv4, ipv6, unix, tls (with cert.pem), greets (it speaks first), forks (a process for each
connection), deaf (it accepts nothing), or an IPv4 address and port.
"""
import json
import os
import select
import socket
import ssl
import sys
import threading
import time

LARGE_REPLY = b"x" * 8_000_000 + b"\n"  # more than the sockets' buffers hold


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(10_000))


def await_news(seconds):
    news = threading.Event()
    threading.Timer(seconds, news.set).start()
    news.wait()


# What comes between the pieces of an answer, and how often.
GAPS = {b"doze": (time.sleep, 1), b"grind": (compute, 1), b"grind-thrice": (compute, 3),
        b"await": (await_news, 1), b"drip": (time.sleep, 4), b"beat": (time.sleep, 10**6),
        b"render": (compute, 12)}


def obey(connection, line):
    verb, number = line.split()
    number = int(number)
    if verb == b"work":
        time.sleep(number / 1000)
    elif verb == b"note":  # it needs no reply
        return b""
    elif verb == b"drop":
        time.sleep(number / 1000)
        raise EOFError
    elif verb == b"push":
        threading.Timer(number / 1000, connection.sendall, [b"news\n"]).start()
    elif verb in GAPS:
        gap, count = GAPS[verb]
        for _ in range(count):
            connection.sendall(b"piece ")
            gap(number / 1000)
    elif verb == b"linger":  # it says goodbye to a client that stays idle
        connection.sendall(b"done\n")
        select.select([connection], [], [], number / 1000)
        connection.sendall(b"bye\n")
        raise EOFError
    elif verb == b"flood":
        for _ in range(len(LARGE_REPLY) // 10_000):
            connection.sendall(b"x" * 10_000)
    elif verb == b"send":
        return LARGE_REPLY
    elif verb == b"call":
        with socket.create_connection(("127.0.0.1", number)) as peer:
            for _ in range(3):
                peer.sendall(b"work 30\n")
                peer.recv(100)
    return b"done\n"


def serve(connection, kind):
    if connection.family != socket.AF_UNIX:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if kind == "tls":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem")
        connection = context.wrap_socket(connection, server_side=True)
    if kind == "greets":
        time.sleep(0.1)
        connection.sendall(b"hello\n")
    rest = b""
    with connection:
        try:
            while data := connection.recv(65536):
                *lines, rest = (rest + data).split(b"\n")
                if reply := b"".join(obey(connection, line) for line in lines):
                    connection.sendall(reply)
        except (EOFError, OSError):
            pass


def accept(listener, kind):
    while True:
        connection, _ = listener.accept()
        if kind != "forks":
            threading.Thread(target=serve, args=(connection, kind), daemon=True).start()
        elif os.fork() == 0:
            serve(connection, kind)
            os._exit(0)
        else:
            connection.close()


def listen(kind):
    if kind.startswith("unix"):
        listener = socket.create_server(os.path.abspath(f"{kind}.socket"), family=socket.AF_UNIX)
    elif kind == "ipv6":
        listener = socket.create_server(("::1", 0), family=socket.AF_INET6)
    else:
        host, port = kind.split(":") if ":" in kind else ("127.0.0.1", 0)
        listener = socket.create_server((host, int(port)))
    if not kind.endswith("deaf"):
        threading.Thread(target=accept, args=(listener, kind), daemon=True).start()
    print(json.dumps(listener.getsockname()), flush=True)
    return listener


listeners = [listen(kind) for kind in sys.argv[1:]]
for line in sys.stdin:
    listeners.append(listen(line.strip()))
