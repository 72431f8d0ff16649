"""Makes a recording of any size from a real one."""
import contextlib
import shutil
import sqlite3
from pathlib import Path

PERIOD_NS = 1_000_000
SAMPLES_PER_PAUSE = 10

# Two threads, always running, are sampled in turn. Pauses are of uneven length and spacing.
SCRIPT = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TEMP TABLE clock AS SELECT * FROM sample
    WHERE event_id IN (SELECT id FROM event WHERE kind = 'clock') AND stack_id IS NOT NULL;
CREATE TEMP TABLE busy AS SELECT thread_id, process_id
    FROM clock JOIN thread ON thread.id = thread_id GROUP BY 1 ORDER BY count(*) DESC LIMIT 2;
CREATE TEMP TABLE stacks (n INTEGER PRIMARY KEY, stack_id);
INSERT INTO stacks (stack_id) SELECT DISTINCT stack_id FROM clock;

DELETE FROM sample; DELETE FROM switch; DELETE FROM thread_time; DELETE FROM throttle;
DELETE FROM reading; DELETE FROM loss; DELETE FROM coverage; DELETE FROM note;
DELETE FROM thread WHERE id NOT IN (SELECT thread_id FROM busy);
UPDATE recording SET start_ns = 0, end_ns = {end_ns}, clock_ns = 0;
UPDATE process SET start_ns = 0, end_ns = NULL, cpu_ns = {samples} * {period_ns};
UPDATE thread SET start_ns = 0, end_ns = NULL;
UPDATE processors SET time_ns = 0;
INSERT INTO coverage (source, evidence, start_ns, period_ns) VALUES
    ('samples', 'sampled', 0, {period_ns}), ('switches', 'exact', 0, NULL),
    ('pauses', 'exact', 0, NULL);
INSERT INTO switch SELECT 0, thread_id, 1 FROM busy;

WITH RECURSIVE counter(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counter LIMIT {samples})
INSERT INTO sample (time_ns, thread_id, event_id, weight, stack_id, wait)
SELECT i * {period_ns} / 2,
       iif(i % 2, (SELECT min(thread_id) FROM busy), (SELECT max(thread_id) FROM busy)),
       (SELECT event_id FROM clock), {period_ns},
       (SELECT stack_id FROM stacks WHERE n = 1 + i * 7919 % (SELECT count(*) FROM stacks)), 0
FROM counter;

WITH RECURSIVE counter(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counter LIMIT {pauses}),
starts(i, start_ns) AS (SELECT i, i * {spacing_ns} + i * 2654435761 % 2000000 FROM counter)
INSERT INTO pause (process_id, thread_id, scope, start_ns, sync_end_ns, end_ns, stack_id)
SELECT (SELECT process_id FROM busy), (SELECT thread_id FROM busy), 'process', start_ns,
       start_ns + 20000, start_ns + 50000 + i * 40503 % 900000, (SELECT stack_id FROM stacks)
FROM starts;
"""

# Their rows come steadily, and name no other row of these tables.
REPEATED = ["sample", "thread_time", "long_wait", "lock_wait", "turn", "request", "histogram",
            "pause", "stall", "throttle"]
TIMES = {"time_ns", "start_ns", "end_ns", "last_arrival_ns", "read_ns", "sync_start_ns",
         "sync_end_ns"}


def repeat(path: Path, since_ns: int, length_ns: int) -> None:
    """Lengthens a recording to about `length_ns`, by repeating what it has from `since_ns` on."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        start_ns, end_ns = db.execute("SELECT start_ns, end_ns FROM recording").fetchone()
        period_ns = end_ns - since_ns
        laps = (start_ns + length_ns - end_ns) // period_ns
        db.execute("CREATE TEMP TABLE laps (lap INTEGER PRIMARY KEY)")
        db.executemany("INSERT INTO laps VALUES (?)", ((lap + 1,) for lap in range(laps)))
        for table in REPEATED:
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            shifted = ", ".join(f"{name} + lap * {period_ns}" if name in TIMES else name
                                for name in columns)
            first = next(name for name in columns if name in TIMES)
            db.execute(f"CREATE TEMP TABLE late_{table} AS SELECT * FROM {table} "
                       f"WHERE {first} >= {since_ns}")
            db.execute(f"INSERT INTO {table} SELECT {shifted} FROM laps CROSS JOIN late_{table}")
        db.executescript(f"""
            CREATE TEMP TABLE late AS SELECT series_id, time_ns, value, iif(kind = 'gauge', 0,
                    max(value) OVER one - min(value) OVER one) AS rise
                FROM reading JOIN series ON id = series_id WHERE time_ns >= {since_ns}
                WINDOW one AS (PARTITION BY series_id) ORDER BY time_ns;
            INSERT INTO reading (series_id, time_ns, value)
                SELECT series_id, time_ns + lap * {period_ns}, value + lap * rise
                FROM laps CROSS JOIN late;
            UPDATE coverage SET end_ns = NULL WHERE end_ns >= {end_ns};
            UPDATE recording SET end_ns = end_ns + {laps * period_ns};""")


def inflate(seed: Path, path: Path, samples: int) -> None:
    """Writes `path`, with `samples` samples and a tenth as many pauses."""
    shutil.copy(seed, path)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(SCRIPT.format(
            samples=samples, pauses=samples // SAMPLES_PER_PAUSE, period_ns=PERIOD_NS,
            end_ns=samples * PERIOD_NS // 2, spacing_ns=SAMPLES_PER_PAUSE * PERIOD_NS // 2))
