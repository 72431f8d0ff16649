"""Usage: python_collect.py COUNT [wait]

Makes COUNT cycles, and prints its own count and total of collections, and when it began to count.
With `wait` it prints "ready" and waits for a line, both before and after. It exits with status 7.
"""
import gc
import json
import os
import sys
import time


def pause_for_test():
    if len(sys.argv) > 2:
        print("ready", flush=True)
        sys.stdin.readline()


pause_for_test()
stamps = []
gc.set_threshold(10000)
gc.callbacks.append(lambda phase, info: stamps.append(time.monotonic_ns()))
since_ns = time.monotonic_ns()
live = []
for _ in range(int(sys.argv[1])):
    live.append([live])
gc.disable()
print(json.dumps({"count": len(stamps) // 2, "total_ns": sum(stamps[1::2]) - sum(stamps[::2]),
                  "since_ns": since_ns}))
pause_for_test()
print("done", flush=True)
os._exit(7)  # with no last collection
