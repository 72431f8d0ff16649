// The names of the series that the recorder writes and the analyzers read. Most are read ten times
// a second, and less often where that would take over 0.5% of a core. "The target" is all recorded
// processes together.
#pragma once

// Counters, in nanoseconds.
#define SERIES_TARGET_CPU "target.cpu"
#define SERIES_TARGET_USER "target.user"
#define SERIES_TARGET_SYSTEM "target.system"
#define SERIES_RECORDER_CPU "recorder.cpu"
#define SERIES_MACHINE_BUSY "machine.busy"
#define SERIES_MACHINE_STEAL "machine.steal"
#define SERIES_PRESSURE_CPU "pressure.cpu"
#define SERIES_PRESSURE_MEMORY "pressure.memory"
#define SERIES_PRESSURE_IO "pressure.io"

// Counters of events.
#define SERIES_TARGET_FAULTS "target.faults"
#define SERIES_TARGET_MAJOR_FAULTS "target.major-faults"
#define SERIES_MACHINE_FAULTS "machine.faults"
#define SERIES_CYCLES "target.cycles"
#define SERIES_INSTRUCTIONS "target.instructions"
#define SERIES_EVENT "event" // one for each -e, which `detail` names

// Counters of bytes. A memory controller gives reads and writes, or only their sum.
#define SERIES_TARGET_DRAM "target.dram"
#define SERIES_DRAM_READ "dram.read"
#define SERIES_DRAM_WRITE "dram.write"
#define SERIES_DRAM_SUM "dram.sum"
#define SERIES_DRAM_GROUP "dram.group" // of the resctrl group that `detail` names

// Gauges.
#define SERIES_CANARY_LATENCY "canary.latency" // nanoseconds for a load from memory
#define SERIES_CANARY_CONTROL "canary.control" // nanoseconds for a step of arithmetic
#define SERIES_CANARY_NODES "canary.nodes" // NUMA nodes that it might be on, if there are several
#define SERIES_CONNECTIONS "target.connections"
#define SERIES_OTHER_CPU "other.cpu" // CPUs used by the busy program that `detail` names

// A flight recorder's summaries: a kind of time follows, as in "summary.spin".
#define SERIES_SUMMARY "summary."

// Imported columns.
#define SERIES_LOAD "load"
#define SERIES_CPU "cpu" // percent of one core

// What one last-level miss, or one command of a memory controller, moves.
#define CACHE_LINE_BYTES 64
