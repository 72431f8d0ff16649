-- The format of a recording. Times are integer nanoseconds on one clock (CLOCK_MONOTONIC in a live
-- recording), and ranges are half-open. Ids are never reused. Rows may be out of time order.
-- Text is UTF-8: a byte that is not is written as \xNN.

CREATE TABLE recording (
    id       INTEGER PRIMARY KEY, -- always 1
    version  TEXT NOT NULL,       -- the stallscope that wrote the file
    origin   TEXT NOT NULL,       -- 'record', or the import type
    subject  TEXT,                -- the command line, or the imported file's name; NULL if unknown
    host     TEXT,                -- host name; NULL for an import
    kernel   TEXT,                -- kernel release and architecture; NULL for an import
    clock_ns INTEGER,             -- an instant on the recording's clock; NULL if wall time is unknown
    wall_ns  INTEGER,             -- the same instant since the Unix epoch, UTC; NULL likewise
    start_ns INTEGER,             -- NULL for an import that has no times
    end_ns   INTEGER,             -- moves on with each commit; NULL likewise
    complete INTEGER NOT NULL,    -- 1 once closed in good order; 0 while written, or if cut off
    cost_ns  INTEGER,             -- CPU time that recording cost the target, estimated; NULL for an import
    engine   TEXT,                -- what recorded it: perf, bpf; NULL for an import
    cost_base_ns INTEGER          -- what cost_ns is a share of: the target's CPU time, or wall time while that
                                  -- was more; 0 or NULL if unknown
) STRICT;

-- What the writer has to tell the reader.
CREATE TABLE note (
    time_ns     INTEGER,       -- when it arose; NULL if it has no moment
    process_id  INTEGER,       -- process.id; NULL for the whole recording
    kind        TEXT NOT NULL, -- warning; limit (something not examined); request (made of the target); info
    text        TEXT NOT NULL, -- one or two sentences, for people
    code        TEXT,          -- what it says, for programs: 'metrics.blocked'; NULL for most notes of format 1
    subject     TEXT,          -- the file, option or column that it is about; NULL if there is none
    figures     TEXT,          -- a JSON object of numbers and text; NULL if it has none
    shared_text TEXT           -- `text` less what it quotes of an input; NULL if it quotes nothing
) STRICT;

-- One program in one process: an exec begins a new row.
CREATE TABLE process (
    id          INTEGER PRIMARY KEY, -- ours, unlike the pid never reused
    pid         INTEGER,             -- as the recorder saw it; NULL if an import has none
    start_ticks INTEGER,             -- its start time in /proc/PID/stat; NULL if unknown
    exec_number INTEGER,             -- execs seen in this pid before this row; NULL for an import
    parent_id   INTEGER,             -- process.id that forked it, or that exec replaced; NULL for none
    name        TEXT,                -- the command's name; NULL if unknown
    runtime     TEXT,                -- native, go, ghc, ... or the name in a user's file; NULL is native
    start_ns    INTEGER,             -- when it was first seen; NULL for an import with no times
    end_ns      INTEGER,             -- its exit or exec; NULL if it outlived the recording
    cpu_ns      INTEGER              -- CPU time while recorded, by the kernel's accounts; NULL if unknown
) STRICT;

CREATE TABLE thread (
    id         INTEGER PRIMARY KEY, -- ours, unlike the tid never reused
    process_id INTEGER NOT NULL,    -- process.id
    tid        INTEGER,             -- as the recorder saw it; NULL if an import has none
    name       TEXT,                -- its latest name; NULL if unknown
    start_ns   INTEGER,             -- when it was first seen; NULL for an import with no times
    end_ns     INTEGER              -- its exit; NULL if it outlived the recording
) STRICT;

-- A task outside the target that woke one of its threads, or had the CPU that one waited for.
-- Nothing else is ever kept of it.
CREATE TABLE outsider (
    id     INTEGER PRIMARY KEY, -- ours
    pid    INTEGER,             -- as the recorder saw it; NULL if it lies outside the recorder's namespace
    name   TEXT NOT NULL,       -- the command's name
    cgroup TEXT,                -- its path; NULL if unknown
    is_recorder INTEGER NOT NULL -- 1 if it is stallscope itself, else 0
) STRICT;

-- Something that a thread waits on, or that requests arrive at.
CREATE TABLE resource (
    id   INTEGER PRIMARY KEY, -- ours
    kind TEXT NOT NULL,       -- disk, pipe, peer (a socket that it connected), client (one that it accepted,
                              -- named as its listener), listener, timer, child, file-lock, kernel-lock, other
    name TEXT                 -- a path, '127.0.0.1:5432', '[::]:80', 'mmap_lock'; NULL if it has none
) STRICT;

-- How many processors a process may use, from time_ns until the next row of the same source.
CREATE TABLE processors (
    process_id INTEGER NOT NULL, -- process.id
    time_ns    INTEGER,          -- NULL for an import with no times
    count      INTEGER NOT NULL, -- at least 1
    source     TEXT NOT NULL     -- affinity (CPUs in its mask); runtime (GOMAXPROCS, capabilities, schedulers)
) STRICT;

-- When each source was on. Outside these ranges, and inside a loss, the answer is "unknown".
CREATE TABLE coverage (
    id         INTEGER PRIMARY KEY, -- lets the writer close the range later
    process_id INTEGER,             -- process.id; NULL for every process
    source     TEXT NOT NULL,       -- samples, kernel-samples, switches, switch-stacks, wakeups, thread-times,
                                    -- throttle, pauses, thread-pauses, assist, sweep, local-gc,
                                    -- background, locks, freezes, long-waits, wakers, kernel-locks,
                                    -- runtime-locks, turns, requests
    evidence   TEXT NOT NULL,       -- exact, logged, sampled, lower-bound
    start_ns   INTEGER,             -- NULL for an import with no times
    end_ns     INTEGER,             -- NULL while on: until the process or the recording ends
    period_ns  INTEGER,             -- the time between samples or polls; NULL where there is none
    threshold_ns INTEGER            -- only what lasted this long is sure to have a row, and the rest is in
                                    -- totals (thread_time, histogram); NULL if everything has one
) STRICT;

-- Records that the kernel or the recorder dropped.
CREATE TABLE loss (
    source   TEXT NOT NULL,    -- as in coverage; 'pauses' stands for every probe, 'switches' for wakeups too
    start_ns INTEGER NOT NULL, -- the last record before the gap
    end_ns   INTEGER NOT NULL, -- the first record after it
    count    INTEGER NOT NULL  -- how many were dropped; 0 if the number is unknown
) STRICT;

-- Ranges whose detail a flight recorder has dropped. No source covers them; readings remain.
CREATE TABLE expiry (
    id       INTEGER PRIMARY KEY, -- lets the writer lengthen the range
    start_ns INTEGER NOT NULL,    -- the recording's start, or the end of what a trigger kept
    end_ns   INTEGER NOT NULL     -- where detail begins again
) STRICT;

-- A file of code, or one generation of a process's JIT code.
CREATE TABLE module (
    id       INTEGER PRIMARY KEY, -- ours
    kind     TEXT NOT NULL,       -- file, jit, kernel, vdso, unknown
    path     TEXT NOT NULL,       -- as the process saw it, or a word in brackets
    build_id TEXT                 -- hexadecimal; NULL if it has none
) STRICT;

CREATE TABLE symbol (
    id        INTEGER PRIMARY KEY, -- ours
    module_id INTEGER,             -- module.id; NULL if unknown
    name      TEXT NOT NULL,       -- demangled; library+0xSTART for a function with no name
    raw_name  TEXT                 -- as the binary spells it; NULL if the same
) STRICT;

CREATE TABLE source_file (
    id   INTEGER PRIMARY KEY, -- ours
    path TEXT NOT NULL        -- as the debug information spells it
) STRICT;

CREATE TABLE frame (
    id        INTEGER PRIMARY KEY, -- ours
    module_id INTEGER,             -- module.id; NULL if unknown
    address   INTEGER              -- in a file, its ELF address, else absolute; for a caller, inside its
                                   -- call instruction; 64 bits read as signed; NULL if unknown
) STRICT;

-- The functions at a frame. They may be written long after the frame, or never.
CREATE TABLE frame_name (
    frame_id  INTEGER NOT NULL, -- frame.id
    depth     INTEGER NOT NULL, -- 0 for the innermost inlined function, rising to the real one
    symbol_id INTEGER NOT NULL, -- symbol.id
    file_id   INTEGER,          -- source_file.id; NULL if unknown
    line      INTEGER,          -- NULL if unknown
    PRIMARY KEY (frame_id, depth)
) STRICT, WITHOUT ROWID;

-- A stack is its leaf's row: follow parent_id to the outermost caller.
CREATE TABLE stack (
    id        INTEGER PRIMARY KEY, -- always above parent_id
    parent_id INTEGER,             -- stack.id of the callers; NULL at the outermost frame
    frame_id  INTEGER NOT NULL,    -- frame.id
    mark      INTEGER NOT NULL     -- 0 whole; 1 cut (the outer callers are missing); 2 guessed
) STRICT;

-- What a runtime's functions mean, copied from its runtime file.
CREATE TABLE frame_rule (
    runtime TEXT NOT NULL, -- as in process.runtime; 'native' rules hold for every program
    role    TEXT NOT NULL, -- runtime, own, assist, sweep, local-gc, background, spare, fault, idle, lock, spin,
                           -- unexamined, stopped, pause, sync, in-pause, no-pause
    symbol  TEXT,          -- a pattern with * and ? for symbol.name or raw_name; NULL for any
    module  TEXT           -- a pattern for the last part of module.path; NULL for any
) STRICT;

-- The next step that a runtime file gives for a kind of finding.
CREATE TABLE advice (
    runtime TEXT NOT NULL, -- as in process.runtime
    topic   TEXT NOT NULL, -- a finding's kind, perhaps narrowed: 'straggler', 'straggler.asleep'
    text    TEXT NOT NULL  -- one or two sentences
) STRICT;

-- What makes a sample.
CREATE TABLE event (
    id   INTEGER PRIMARY KEY, -- ours
    kind TEXT NOT NULL,       -- clock (time on a CPU); switch (about to leave the CPU); asleep (read while it
                              -- slept); miss (last-level cache); stop (stopping for a pause);
                              -- lock-release (a write that gave up a lock); other
    name TEXT NOT NULL,       -- as perf would call it
    unit TEXT NOT NULL        -- of sample.weight: ns, events
) STRICT;

CREATE TABLE sample (
    time_ns   INTEGER,          -- NULL for an import with no times
    thread_id INTEGER NOT NULL, -- thread.id
    event_id  INTEGER NOT NULL, -- event.id
    weight    INTEGER NOT NULL, -- how much it stands for, in event.unit
    stack_id  INTEGER,          -- stack.id; NULL if it has none
    address   INTEGER,          -- the word that it waits on, or if `wait` is 0 the lock that it holds or
                                -- gives up; NULL if none or unknown
    wait      INTEGER NOT NULL  -- what the code is doing: 0 nothing known; 1 spinning for a lock; 2 retrying
                                -- it around a yield; 3 in a futex wait for a lock; 4 in any other futex wait;
                                -- 5 spinning with no sign of a lock; 6 spinning in a lock's queue, where each
                                -- waiter has a word of its own, so that `address` is that of the loop; 7 in a futex wait
                                -- for a runtime's lock that names its owner, so that each sample of that one has its address
) STRICT;

-- The static variable that a lock is, or is part of.
CREATE TABLE lock_name (
    process_id INTEGER NOT NULL, -- process.id
    address    INTEGER NOT NULL, -- as in sample.address
    name       TEXT NOT NULL     -- demangled
) STRICT;

-- A lock in shared memory. Two are one lock if device, inode and offset are equal, wherever each
-- process maps it. A lock with no row here is its process's own. A row holds until the next for its
-- process and address, and the first also holds before its time.
CREATE TABLE shared_lock (
    time_ns    INTEGER NOT NULL, -- when it was found there
    process_id INTEGER NOT NULL, -- process.id
    address    INTEGER NOT NULL, -- as in sample.address
    device     INTEGER,          -- of the object that is mapped there; NULL if the address is private again
    inode      INTEGER,          -- likewise; for a System V segment, -1 less its id
    offset     INTEGER           -- of the lock in that object, in bytes; NULL likewise
) STRICT;

-- A thread is in a state from time_ns until its next row, or its end.
CREATE TABLE switch (
    time_ns   INTEGER NOT NULL, -- when it entered the state
    thread_id INTEGER NOT NULL, -- thread.id
    state     INTEGER NOT NULL  -- 0 unknown; 1 running; 2 preempted or yielded; 3 asleep; 4 woken, not yet running
) STRICT;

-- A thread's scheduler statistics over an interval, long waits included; the rest of it was sleep.
-- Intervals in which nothing moved have no row. A long run on a CPU is an interval of its own.
CREATE TABLE thread_time (
    thread_id    INTEGER NOT NULL, -- thread.id
    start_ns     INTEGER NOT NULL, -- the poll before
    end_ns       INTEGER NOT NULL, -- this poll
    cpu_ns       INTEGER NOT NULL, -- time on a CPU
    runqueue_ns  INTEGER NOT NULL, -- time runnable without a CPU, booked when each wait ends
    preempted_ns INTEGER           -- the part of that after a preemption or a yield, not a wake-up; NULL if unknown
) STRICT;

-- A long stretch that a thread spent off the CPU. Between two of them it may have switched any number
-- of times. A sleep and the wait for a CPU that follows it are two rows.
CREATE TABLE long_wait (
    thread_id      INTEGER NOT NULL, -- thread.id
    start_ns       INTEGER NOT NULL, -- when it entered the state, or was first seen in it
    end_ns         INTEGER NOT NULL, -- when it left the state, or was last seen in it
    state          TEXT NOT NULL,    -- asleep; uninterruptible; runnable
    stack_id       INTEGER,          -- stack.id where it waited; NULL if none was taken
    syscall        TEXT,             -- the system call that it was in, by name; NULL if none or unknown
    address        INTEGER,          -- the futex word, as in sample.address; NULL if none or unknown
    descriptor     INTEGER,          -- the file descriptor; NULL if none or unknown
    resource_id    INTEGER,          -- resource.id that it waited on; NULL if none or unknown
    ended_by       TEXT NOT NULL,    -- task (the one below); interrupt (a device or a packet); timer;
                                     -- nothing (it was still waiting); unknown
    by_thread_id   INTEGER,          -- thread.id that woke it, or had its CPU; NULL if none of the target's.
                                     -- Never the thread that an interrupt landed on. If it was still waiting: the
                                     -- owner when it was first seen, if its futex word is a glibc mutex
    by_outsider_id INTEGER,          -- outsider.id, likewise
    by_stack_id    INTEGER           -- stack.id of that thread as it woke this one; NULL if none was taken
) STRICT;

-- A wait for a lock of the kernel or of a runtime. It may span many sleeps, or have no thread to itself.
CREATE TABLE lock_wait (
    source           TEXT NOT NULL,    -- as in coverage: kernel-locks, runtime-locks
    process_id       INTEGER NOT NULL, -- process.id
    thread_id        INTEGER,          -- thread.id; NULL for a goroutine or the like
    start_ns         INTEGER NOT NULL, -- when it asked for the lock
    end_ns           INTEGER NOT NULL, -- when it got it, or was last seen waiting
    weight_ns        INTEGER NOT NULL, -- the waiting that it stands for: more than its length if it is of several waiters,
                                       -- and less if earlier rows with this start have the rest
    address          INTEGER,          -- a runtime's lock, as in sample.address; NULL for the kernel's
    resource_id      INTEGER,          -- resource.id of the kernel's lock; NULL for a runtime's
    stack_id         INTEGER,          -- stack.id of the waiter; NULL if none was taken
    holder_thread_id INTEGER,          -- thread.id; NULL if unknown
    holder_stack_id  INTEGER,          -- stack.id; NULL if none was taken
    holder_evidence  TEXT NOT NULL     -- waker (it woke the waiter); owner (the lock names it); none
) STRICT;

-- A long time in which a thread had no sleep that might be a wait for new work: it ran, waited for a
-- CPU, or slept uninterruptibly. That is a part of one turn, or many turns of a saturated thread.
-- One that goes on for long is written in pieces that touch.
CREATE TABLE turn (
    thread_id INTEGER NOT NULL, -- thread.id
    start_ns  INTEGER NOT NULL, -- when it was woken
    end_ns    INTEGER NOT NULL  -- when it went to sleep, or was last seen awake
) STRICT;

-- A slow exchange on an accepted socket. Requests that were pipelined are one. No payload is kept.
-- One that goes on has several rows, which overlap; the last holds. A few quick ones have a row too.
CREATE TABLE request (
    process_id      INTEGER,          -- process.id that serves it; NULL if unknown
    listener_id     INTEGER,          -- resource.id that it arrived at; NULL if unknown
    connection      INTEGER,          -- the same for all requests of one socket; NULL if unknown
    start_ns        INTEGER NOT NULL, -- when its first piece arrived
    last_arrival_ns INTEGER,          -- when the piece did from which it was surely the server's turn: the
                                      -- last, unless an earlier one lay unread for long; NULL if unknown
    read_ns         INTEGER,          -- when that was read; NULL if never, or if it was answered and the read
                                      -- went unseen
    end_ns          INTEGER NOT NULL, -- the reply or the close, or when it was last seen waiting
    reader_id       INTEGER,          -- thread.id that read it; NULL if none or unknown
    sender_id       INTEGER,          -- thread.id that replied; NULL if none or unknown
    outcome         TEXT NOT NULL,    -- answered; unanswered (closed, or followed by more, with no reply);
                                      -- waiting (when it was last seen); unknown
    quick_before    INTEGER           -- exchanges of its connection since the last slow one; NULL if unknown
) STRICT;

-- A send that came after a request's reply had begun, and after a gap of 8 ms or more with nothing read.
-- It may be the rest of that answer, or a push. An answer's rows stop at its tenth, and at one with no sender.
CREATE TABLE resumption (
    process_id   INTEGER,          -- process.id that sent it; NULL if unknown
    listener_id  INTEGER,          -- as in request
    connection   INTEGER NOT NULL, -- likewise
    arrival_ns   INTEGER NOT NULL, -- the request's last_arrival_ns
    read_ns      INTEGER,          -- when it was read; NULL if that went unseen
    replied_ns   INTEGER NOT NULL, -- the send to which histogram times it, and its row in request if it has one
    start_ns     INTEGER NOT NULL, -- the send before the gap
    end_ns       INTEGER NOT NULL, -- the send after it
    reader_id    INTEGER,          -- thread.id that read the request; NULL if unknown
    sender_id    INTEGER,          -- thread.id that made every send so far; NULL if no one thread did, or if the
                                   -- client has since sent more or hung up, so that it may not have been waiting
    number       INTEGER NOT NULL, -- which of the answer's gaps it is, from 1
    weight       INTEGER NOT NULL, -- how many answers this one stands for: more than 1 in a flood
    quick_before INTEGER NOT NULL  -- exchanges of its connection since the last that was slow or had a gap
) STRICT;

-- One bucket of the lengths of all that ended in an interval, whether or not it also has a row.
-- Empty buckets have no row. Requests that are only known to be quick are in one wide bucket from 0.
CREATE TABLE histogram (
    source      TEXT NOT NULL,    -- what was timed, as in coverage: requests, turns, kernel-locks, runtime-locks
    process_id  INTEGER,          -- process.id; NULL for all together
    thread_id   INTEGER,          -- thread.id; NULL for all together
    resource_id INTEGER,          -- resource.id of the listener or the lock; NULL for all together
    start_ns    INTEGER NOT NULL, -- the interval's beginning
    end_ns      INTEGER NOT NULL, -- and its end
    low_ns      INTEGER NOT NULL, -- each lasted at least this long
    high_ns     INTEGER NOT NULL, -- and less than this
    count       INTEGER NOT NULL, -- how many there were
    total_ns    INTEGER           -- the sum of their lengths; NULL if unknown
) STRICT;

-- An interval in which the throttled time of a process's cgroup, or of one above it, rose.
CREATE TABLE throttle (
    process_id   INTEGER NOT NULL, -- process.id
    start_ns     INTEGER NOT NULL, -- the poll before
    end_ns       INTEGER NOT NULL, -- this poll
    throttled_ns INTEGER NOT NULL, -- the rise, summed over CPUs and booked when each throttling ends
    quota_ns     INTEGER,          -- CPU time allowed in each period; NULL if unknown
    period_ns    INTEGER           -- the quota's period; NULL if unknown
) STRICT;

-- A pause as it was probed or logged. Pauses may overlap: analysis takes their union.
CREATE TABLE pause (
    process_id  INTEGER NOT NULL, -- process.id
    thread_id   INTEGER,          -- thread.id that began it; NULL if unknown
    scope       TEXT NOT NULL,    -- process (the whole world stops); thread (only thread_id does)
    start_ns    INTEGER NOT NULL, -- the request to stop
    sync_end_ns INTEGER,          -- when every thread had stopped; NULL if unknown
    end_ns      INTEGER NOT NULL, -- when threads could run again; the end of the process or recording if it had not ended
    stack_id    INTEGER,          -- stack.id that triggered it; NULL if unknown
    cause       TEXT,             -- in the runtime's words; NULL if it gives none
    sync_start_ns INTEGER         -- when the wait for threads began; NULL, or before start_ns, for start_ns
) STRICT;

-- Time that one thread lost, as it was probed or logged. Sampled stalls are found from stacks instead.
CREATE TABLE stall (
    thread_id INTEGER NOT NULL, -- thread.id
    kind      TEXT NOT NULL,    -- assist, sweep, local-gc, background, spin, lock, runqueue, throttle, fault,
                                -- frozen; idle for the collector's work on a processor that nothing else wanted
    start_ns  INTEGER NOT NULL, -- its beginning
    end_ns    INTEGER NOT NULL, -- its end
    stack_id  INTEGER           -- stack.id where it began; NULL if unknown
) STRICT;

-- A quantity read again and again: a hardware counter, a kernel statistic, an imported column.
CREATE TABLE series (
    id         INTEGER PRIMARY KEY, -- ours
    process_id INTEGER,             -- process.id; NULL for the machine, or for all processes together
    name       TEXT NOT NULL,       -- what it measures; rows of one name add up
    detail     TEXT,                -- the event, socket or file behind it; NULL if there is no more to say
    kind       TEXT NOT NULL,       -- counter (a running total); gauge (a level)
    unit       TEXT,                -- of value times scale; NULL if unknown
    scale      REAL NOT NULL        -- multiplies reading.value
) STRICT;

CREATE TABLE reading (
    series_id  INTEGER NOT NULL, -- series.id
    time_ns    INTEGER,          -- NULL for an import with no times, whose rows are in order
    value      REAL,             -- raw, as it was read; NULL for an empty cell
    enabled_ns INTEGER,          -- a hardware counter's total time enabled; else NULL
    running_ns INTEGER           -- and its total time counting; else NULL
) STRICT;

-- Views for the sqlite3 shell.

CREATE VIEW pauses AS
SELECT process.pid, thread.tid, pause.scope, pause.start_ns, pause.end_ns,
       pause.end_ns - pause.start_ns AS duration_ns,
       pause.sync_end_ns - max(pause.start_ns, coalesce(pause.sync_start_ns, pause.start_ns)) AS sync_ns,
       pause.cause, pause.stack_id
FROM pause JOIN process ON process.id = pause.process_id
LEFT JOIN thread ON thread.id = pause.thread_id;

-- Each stack's leaf function.
CREATE VIEW leaves AS
SELECT stack.id AS stack_id, stack.parent_id,
       coalesce(symbol.name, printf('%s+0x%x', module.path, frame.address)) AS function,
       module.path AS module, source_file.path AS file, frame_name.line
FROM stack JOIN frame ON frame.id = stack.frame_id
LEFT JOIN module ON module.id = frame.module_id
LEFT JOIN frame_name ON frame_name.frame_id = frame.id AND frame_name.depth = 0
LEFT JOIN symbol ON symbol.id = frame_name.symbol_id
LEFT JOIN source_file ON source_file.id = frame_name.file_id;

CREATE VIEW samples AS
SELECT sample.time_ns, process.pid, thread.tid, thread.name AS thread, event.name AS event,
       sample.weight, leaves.function, sample.stack_id
FROM sample JOIN event ON event.id = sample.event_id
JOIN thread ON thread.id = sample.thread_id JOIN process ON process.id = thread.process_id
LEFT JOIN leaves ON leaves.stack_id = sample.stack_id;

-- Each wait that has a row of its own. Under the perf engine only its thread, times and state are known.
CREATE VIEW waits AS
SELECT process.pid, thread.tid, thread.name AS thread, wait.start_ns, wait.end_ns,
       wait.end_ns - wait.start_ns AS duration_ns, wait.state, wait.syscall,
       CASE WHEN resource.kind IN ('peer', 'listener', 'kernel-lock', 'other')
            THEN coalesce(resource.name, resource.kind)
            ELSE replace(resource.kind, '-', ' ') END AS "on",
       resource.name AS resource, wait.ended_by, other.tid AS by_tid,
       coalesce(other.name, outsider.name) AS by_name, wait.stack_id
FROM (SELECT thread_id, start_ns, end_ns, state, syscall, resource_id, ended_by,
             by_thread_id, by_outsider_id, stack_id
      FROM (SELECT *, row_number() OVER (PARTITION BY thread_id, start_ns
                                         ORDER BY end_ns DESC, rowid DESC) AS age FROM long_wait)
      WHERE age = 1
      UNION ALL
      SELECT thread_id, time_ns, end_ns, iif(state = 3, 'asleep', 'runnable'), NULL, NULL, 'unknown',
             NULL, NULL, NULL
      FROM (SELECT *, lead(time_ns) OVER later AS end_ns, lead(state) OVER later AS next FROM switch
            WINDOW later AS (PARTITION BY thread_id ORDER BY time_ns))
      WHERE state > 1 AND next > 0) AS wait
JOIN thread ON thread.id = wait.thread_id JOIN process ON process.id = thread.process_id
LEFT JOIN resource ON resource.id = wait.resource_id
LEFT JOIN thread AS other ON other.id = wait.by_thread_id
LEFT JOIN outsider ON outsider.id = wait.by_outsider_id;

CREATE VIEW top_functions AS
SELECT coalesce(leaves.function, '[unknown]') AS function, sum(hits.samples) AS samples,
       sum(hits.weight) AS self_ns
FROM (SELECT stack_id, count(*) AS samples, sum(weight) AS weight FROM sample
      WHERE event_id IN (SELECT id FROM event WHERE kind = 'clock' AND unit = 'ns')
      GROUP BY stack_id) AS hits
LEFT JOIN leaves USING (stack_id)
GROUP BY 1 ORDER BY self_ns DESC;

-- The spikes that rows show by themselves: slow requests, pauses and freezes. The longest of those that
-- overlap stands for them all. Turns and causes take `stallscope analyze`.
CREATE VIEW spikes AS
WITH usual AS (
    SELECT resource_id, min(low_ns) AS median_ns
    FROM (SELECT resource_id, low_ns, sum(sum(count)) OVER (PARTITION BY resource_id) AS total,
                 sum(sum(count)) OVER (PARTITION BY resource_id ORDER BY low_ns) AS so_far
          FROM histogram WHERE source = 'requests' GROUP BY 1, 2)
    WHERE 2 * so_far >= total GROUP BY 1),
piece AS (
    SELECT *, sum(is_first) OVER (ORDER BY thread_id, start_ns) AS freeze
    FROM (SELECT thread_id, process_id, stall.start_ns, stall.end_ns,
                 stall.start_ns IS NOT lag(stall.end_ns) OVER (PARTITION BY thread_id ORDER BY stall.start_ns) AS is_first
          FROM stall JOIN thread ON thread.id = thread_id JOIN process ON process.id = process_id
          WHERE kind = 'frozen' AND tid = pid)),
delay AS (
    SELECT since_ns AS start_ns, end_ns, 'requests' AS evidence, process_id,
           coalesce(reader_id, sender_id) AS thread_id, printf('%d %d', connection, start_ns) AS request
    FROM (SELECT *, coalesce(last_arrival_ns, start_ns) AS since_ns FROM request)
    LEFT JOIN usual ON resource_id IS listener_id
    WHERE end_ns - since_ns >= 10 * coalesce(median_ns, 0)
      -- No long poll: it mostly lay unread, or was answered on a connection that is usually quick.
      AND iif(outcome = 'answered', 2 * read_ns >= since_ns + end_ns OR quick_before >= 10,
              outcome != 'unknown' AND 2 * coalesce(read_ns, end_ns) >= since_ns + end_ns)
    UNION ALL SELECT start_ns, end_ns, 'pause', process_id, thread_id, NULL FROM pause WHERE scope = 'process'
    UNION ALL SELECT min(start_ns), max(end_ns), 'freeze', process_id, thread_id, NULL FROM piece GROUP BY freeze),
member AS (
    SELECT *, sum(is_first) OVER (ORDER BY start_ns) AS spike
    FROM (SELECT *, start_ns >= coalesce(max(end_ns) OVER (ORDER BY start_ns ROWS BETWEEN
                                         UNBOUNDED PRECEDING AND 1 PRECEDING), start_ns) AS is_first
          FROM delay WHERE end_ns - start_ns >= 20000000))
SELECT process.pid, thread.tid, member.start_ns, member.end_ns,
       max(member.end_ns - member.start_ns) AS duration_ns, evidence, count(DISTINCT request) AS requests
FROM member LEFT JOIN process ON process.id = member.process_id LEFT JOIN thread ON thread.id = thread_id
GROUP BY spike ORDER BY duration_ns DESC;
