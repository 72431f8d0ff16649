"""Writes the seeds of ring_record and nettrace. Run it again if either format changes."""
from pathlib import Path
from struct import pack

SEEDS = Path(__file__).parent / "seeds"
LOST, COMM, FORK, SAMPLE, MMAP2, SWITCH = 2, 3, 7, 9, 10, 14


def ring_seeds():
    def record(kind, body):
        return pack("<IHH", kind, 2, 8 + len(body)) + body

    thread, cpu, raw = pack("<IIQ", 41, 42, 10**9), pack("<Q", 1), pack("<I12s", 12, b"fields")
    head, trailer = pack("<QQ", 7, 0x401000) + thread, thread + cpu + pack("<Q", 7)
    chain = pack("<4Q", 3, 2**64 - 512, 0x401000, 0x402000)
    user = pack("<18Q", 2, *range(17)) + pack("<Q64sQ", 64, b"the stack's top", 20)
    yield "light", record(SAMPLE, head + cpu + raw) + record(SWITCH, trailer)
    yield "full", record(SAMPLE, head + pack("<Q", 0x7000) + cpu + chain + raw + user)
    yield "tasks", b"".join(record(kind, body + trailer) for kind, body in [
        (FORK, pack("<4IQ", 41, 41, 42, 41, 10**9)),
        (COMM, pack("<II8s", 41, 42, b"worker")),
        (MMAP2, pack("<II3QII3Q16s", 41, 42, 0x400000, 4096, 0, 8, 1, 99, 0, 5, b"/srv/api")),
        (LOST, pack("<QQ", 7, 3))])


def nettrace_seed():
    stream = bytearray(b"Nettrace\x14\0\0\0!FastSerialization.1")

    def add(name, body):
        stream.extend(b"\5\5\1" + pack("<III", 4, 4, len(name)) + name + b"\6")
        if name != b"Trace":
            stream.extend(pack("<I", len(body)))
            stream.extend(bytes(-len(stream) % 4))
        stream.extend(body + b"\6")

    def block(events):
        """Each header has the metadata id, sequence, thread and size, and says it is sorted."""
        return pack("<HH16x", 20, 1) + b"".join(
            bytes([0xC7, metadata_id, 0, 42, 0, 42, 100, len(payload)]) + payload
            for metadata_id, payload in events)

    provider = "Microsoft-Windows-DotNETRuntime\0".encode("utf-16-le")
    suspension = [9, 8, 1, 7, 3]
    add(b"Trace", pack("<16xQQ4I", 50, 10**9, 8, 41, 2, 10**6))
    add(b"MetadataBlock", block((0, pack("<I", n) + provider + pack("<I", n)) for n in suspension))
    add(b"EventBlock", block((n, pack("<4I", 1, 2, 0, 0)) for n in suspension))
    add(b"SPBlock", pack("<QIQI", 1000, 1, 42, 9))
    return stream + b"\1"


for name, seed in ring_seeds():
    (SEEDS / "ring_record" / name).write_bytes(seed)
(SEEDS / "nettrace" / "suspension").write_bytes(nettrace_seed())
