"""A small server on loopback, with a thread for each connection: python_server.py PORT

/resolve?PORT asks that UDP peer, under a lock that every request takes. /report starts two
threads that compute for a second, and tells their ids.
"""
import socket
import socketserver
import sys
import threading
import time

addresses = threading.Lock()


def resolve(port):
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.connect(("127.0.0.1", port))
        peer.send(b"?")
        peer.recv(1)


def build_report():
    end = time.monotonic() + 1
    while time.monotonic() < end:
        sum(range(1000))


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
                thread = threading.Thread(target=build_report)
                thread.start()
                self.wfile.write(b"HTTP/1.1 102 Processing\r\nThread: %d\r\n\r\n" % thread.native_id)
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 16\r\n\r\n{"state":"done"}')


socketserver.ThreadingTCPServer.request_queue_size = 64
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
