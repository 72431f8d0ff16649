"""Asks line_server.py, whose addresses it reads from stdin, and prints how long each answer took.

    line_client.py ORDER...     an order is "LISTENER COUNT VERB NUMBER"; listeners count from 0
"""
import json
import socket
import sys
import time


def connect(address):
    if isinstance(address, str):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
    else:
        connection = socket.create_connection(address[:2])
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection, connection.makefile("rb")


orders = [(int(listener), int(count), line)
          for listener, count, line in (order.split(" ", 2) for order in sys.argv[1:])]
addresses = [json.loads(input()) for _ in range(1 + max(order[0] for order in orders))]
connections = [connect(address) for address in addresses]
for listener, count, line in orders:
    connection, replies = connections[listener]
    for _ in range(count):
        start_ns = time.monotonic_ns()
        connection.sendall(f"{line}\n".encode())
        replies.readline()
        print(json.dumps({"listener": listener, "address": addresses[listener], "line": line,
                          "start_ns": start_ns, "latency_ns": time.monotonic_ns() - start_ns}))
    time.sleep(0.5)  # the server is seen to rest, which it would not in a stream
