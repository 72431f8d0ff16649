"""A small server on loopback, with a thread for each connection: python_server.py PORT

/resolve?PORT asks that UDP peer, under a lock that every request takes. /report starts two
threads that compute for a second, and /check keeps the GIL in one long call. /book sleeps for 3 ms
under a lock, and /enqueue hands work to idle consumers.
"""
import concurrent.futures
import queue
import re
import socket
import socketserver
import sys
import threading
import time

addresses, ledger = threading.Lock(), threading.Lock()
pool = concurrent.futures.ThreadPoolExecutor(4)
queues = [queue.Queue(), queue.SimpleQueue()]


def resolve(port):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.connect(("127.0.0.1", port))
        peer.send(b"?")
        peer.recv(1)


def build_report():
    end = time.monotonic() + 1
    while time.monotonic() < end:
        sum(range(1000))


def check_address():
    re.match(r"(a+)+@", "a" * 22)


def book():
    with ledger:
        time.sleep(0.003)


def consume(jobs):
    while True:
        jobs.get().set()


def enqueue():
    with ledger:
        events = [threading.Event() for _ in queues]
    for jobs, event in zip(queues, events):
        jobs.put(event)
        event.wait()
    pool.submit(int).result()


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            while self.rfile.readline().strip():
                pass
            path, _, query = line.split()[1].partition(b"?")
            with addresses:
                if path == b"/resolve":
                    resolve(int(query))
            for _ in range(2 if path == b"/report" else 0):
                threading.Thread(target=build_report).start()
            {b"/check": check_address, b"/book": book, b"/enqueue": enqueue}.get(path, int)()
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n{"state":"done"}')


for each in queues * 4:
    threading.Thread(target=consume, args=[each], daemon=True).start()
socketserver.ThreadingTCPServer.request_queue_size = 64
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
