"""Writes the seeds of ring_record, nettrace and ready_to_run. Run it again if a format changes."""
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


def ready_to_run_seed():
    """One type, with a method of 16 bytes and an instance of a generic one."""
    image = bytearray(0x380)
    for address, part in {
        0x3c: pack("<I", 0x40), 0x40 + 248: pack("<I", 0x140),  # the headers of PE and of the CLI
        0x148: pack("<I", 0x200), 0x180: pack("<I", 0x190),
        0x190: pack("<4s8x10I", b"RTR", 3, 102, 0x300, 24, 103, 0x320, 8, 109, 0x330, 24),
        0x200: pack("<4s8xI2xH2I4s2I12s", b"BSJB", 0, 2, 0x40, 0, b"#~", 0x150, 0, b"#Strings"),
        0x240: pack("<8xQ8x2I", 1 << 2 | 1 << 6, 1, 2) + pack("<I5H", 0, 1, 6, 0, 1, 1) +
               pack("<8xH4x", 11) + pack("<8xH4x", 15),
        0x300: pack("<6I", 0, 16, 0, 16, 32, 0),
        0x320: bytes([1 << 2 << 1, 1, 0, 0]),
        0x330: bytes([0, 2, 4, 0, 2 << 1, 64 | 4, 0x15, 0x12, 1, 1, 0x3e, 2, 1, 0x1d, 8, 1 << 1 << 1]),
        0x350: b"\0Cart\0Shop\0Add\0Find\0",
    }.items():
        image[address:address + len(part)] = part
    return image


for name, seed in ring_seeds():
    (SEEDS / "ring_record" / name).write_bytes(seed)
(SEEDS / "nettrace" / "suspension").write_bytes(nettrace_seed())
(SEEDS / "ready_to_run" / "two-methods").write_bytes(ready_to_run_seed())
