"""Attaches to a waiting workload, and reads the stacks of out.db straight from its tables."""
import collections
import itertools
import subprocess
from typing import NamedTuple

from harness import query, recorded_ns, start_recording, wait_until
from noted import notes

WHOLE, CUT, GUESSED = range(3)


class Sample(NamedTuple):
    time_ns: int
    thread: str
    mark: int
    names: list  # in user mode, leaf first, without inlined calls
    places: list  # (name, file, line) in user mode, with inlined calls
    kernel: list


def start_waiting(spawn, *command, **user):
    target = spawn(*command, stdin=subprocess.PIPE, **user)
    assert "ready\n" in iter(target.stdout.readline, "")
    return target


def attach(spawn, pid, **user):
    recorder = start_recording(spawn, "--no-canary", "-p", pid, **user)
    wait_until(recorded_ns, "the first commit")
    return recorder


def finish(target, recorder):
    target.communicate("\n")
    assert target.returncode == 0 and recorder.wait() == 0, recorder.stderr.read()


def stack_reader():
    """Gives a function that makes a Sample of a time, a thread's name, a stack's id and its mark."""
    places = collections.defaultdict(list)
    for frame, *place in query(
        "SELECT frame_id, symbol.name, source_file.path, line FROM frame_name "
        "JOIN symbol ON symbol.id = symbol_id LEFT JOIN source_file ON source_file.id = file_id "
        "ORDER BY frame_id, depth"
    ):
        places[frame].append(tuple(place))
    rows = {row[0]: row[1:] for row in query(
        "SELECT stack.id, parent_id, frame_id, module.kind = 'kernel' FROM stack "
        "JOIN frame ON frame.id = frame_id JOIN module ON module.id = module_id"
    )}

    def read(time_ns, thread, stack, mark):
        sample = Sample(time_ns, thread, mark, [], [], [])
        while stack:
            stack, frame, in_kernel = rows[stack]
            (sample.kernel if in_kernel else sample.names).append(places[frame][-1][0])
            sample.places.extend([] if in_kernel else places[frame])
        return sample
    return read


def samples(kind="clock"):
    return list(itertools.starmap(stack_reader(), query(
        "SELECT time_ns, thread.name, stack_id, mark FROM sample JOIN stack ON stack.id = stack_id "
        "JOIN thread ON thread.id = thread_id JOIN event ON event.id = event_id "
        "WHERE event.kind = ? ORDER BY time_ns", kind)))


def sleeps(tid):
    """The long sleeps of a thread that have a stack."""
    return list(itertools.starmap(stack_reader(), query(
        "SELECT DISTINCT start_ns, thread, stack_id, mark FROM waits JOIN stack ON stack.id = stack_id "
        "WHERE tid = ? AND state = 'asleep' ORDER BY start_ns", tid)))


def within(name, found=None, at_least=20):
    """The samples whose innermost real function in user mode is `name`."""
    found = samples() if found is None else found
    chosen = [sample for sample in found if sample.names[:1] == [name]]
    leaves = collections.Counter(tuple(sample.names[:1]) for sample in found)
    assert len(chosen) >= at_least, (leaves.most_common(5), notes())
    return chosen


def assert_nearly_all(found, condition, share=0.99):
    odd = [sample for sample in found if not condition(sample)]
    assert found and len(odd) <= max(1, len(found) * (1 - share)), (len(odd), len(found), odd[:3])


def all_names():
    return {name for name, in query("SELECT name FROM symbol")}
