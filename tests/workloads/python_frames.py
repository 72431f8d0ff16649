"""A thread prints its own traceback and "ready", and then sleeps in that place until stdin ends."""
import faulthandler
import functools
import itertools
import os
import threading


def rest():
    first = [functools.partial(faulthandler.dump_traceback, 1, all_threads=False),
             functools.partial(os.write, 1, b"thread %d %d\nready\n" % (threading.get_native_id(), threading.get_ident()))]
    for act in itertools.chain(first, itertools.repeat(functools.partial(os.read, 0, 1))):
        if act() == b"":
            return 0


def größe(depth):
    if depth:
        return größe(
            depth - 1)
    return rest()


def prices():
    yield größe(2)


async def settle():
    return sorted("x", key=lambda _: sum(prices()))


class Cart:
    def __init__(self):
        try:
            settle().send(None)
        except StopIteration:
            pass


threading.Thread(target=Cart).start()
