"""Once stdin has a line, threads compute. It prints how long they slept, which was for the GIL."""
import json
import sys
import threading
import time

asleep_ns = []


def off_ns():
    """A clock that stands still while the thread runs, or waits for a CPU."""
    with open("/proc/thread-self/schedstat") as figures:
        return time.monotonic_ns() - time.thread_time_ns() - int(figures.read().split()[1])


def settle():
    end_ns = time.thread_time_ns() + 40_000_000
    while time.thread_time_ns() < end_ns:
        sum(range(1000))


def peek():
    end_ns = time.thread_time_ns() + 10_000_000
    while time.thread_time_ns() < end_ns:
        sum(range(1000))


def work():
    start_ns = off_ns()
    for _ in range(7):
        settle()
        peek()
    asleep_ns.append(off_ns() - start_ns)


print("ready", flush=True)
sys.stdin.readline()
workers = [threading.Thread(target=work) for _ in range(4)]
for act in threading.Thread.start, threading.Thread.join:
    for worker in workers:
        act(worker)
print(json.dumps({"asleep_ns": sum(asleep_ns)}))
