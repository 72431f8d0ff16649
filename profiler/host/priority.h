// How the recorder's threads compete for a CPU. Each call is for the calling thread and those that
// it starts later, and leaves alone a real-time or idle policy.
#pragma once

// For work that can wait a few milliseconds: the thread preempts nobody when it wakes, and from
// Linux 6.12 on, whoever wakes may preempt it. It keeps its fair share, so unlike SCHED_IDLE this
// starves nothing on a crowded machine, and it also holds between cgroups.
void priority_give_way(void);

// Call this often in such work. Preemption is not certain, so it hands the CPU to whoever waits for
// it, unless it has lately found that to take long.
void priority_yield(void);

// For work that is brief and cannot wait, as far as our privileges allow.
void priority_go_first(void);
