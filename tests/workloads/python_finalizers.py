"""Collects garbage whose finalizers are slow, beside a thread that notes when it runs.

Prints when each collection and a gc.freeze() began and ended, and when the other thread ran.
"""
import gc
import json
import os
import threading
import time


class Slow:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        finalizers.append(timed(lambda: time.sleep(0.03)))


def timed(call):
    start_ns = time.monotonic_ns()
    call()
    return start_ns, time.monotonic_ns()


def stand_by():
    while True:
        ticks.append(time.monotonic_ns())
        time.sleep(0.001)


gc.disable()
finalizers, collections, ticks = [], [], []
live = [[] for _ in range(300_000)]
threading.Thread(target=stand_by, daemon=True).start()
for _ in range(6):
    Slow()
    collections.append(timed(gc.collect))
freeze = timed(gc.freeze)
print(json.dumps({"collections": collections, "finalizers": finalizers, "freeze": freeze,
                  "ticks": list(ticks)}), flush=True)
os._exit(7)
