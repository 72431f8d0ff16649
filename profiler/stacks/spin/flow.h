// Paths through one function's code, whatever the values. Calls are stepped over.
#pragma once

#include "profiler/stacks/spin/disassembly.h"

enum flow_role {
    FLOW_PASS,
    FLOW_GOAL,    // paths end here, and count
    FLOW_BARRIER, // paths that come here do not count
};

// Is told whether the goal is being sought backwards, from the instructions that were reached.
typedef enum flow_role flow_judge(const struct instruction *instruction, bool backwards,
                                  void *data);

// The instructions (const struct instruction *) that lie on a path from `pc` to a goal, goals not
// included. It looks at a thousand instructions at most.
GPtrArray *flow_between(struct disassembly *disassembly, uint64_t pc, flow_judge *role_of,
                        void *data);

// Likewise, where the one goal is to come back to `pc`. The instruction there is included.
GPtrArray *flow_around(struct disassembly *disassembly, uint64_t pc, flow_judge *role_of,
                       void *data);

// The constant that `function`, from disassembly_function, last puts in a register before the
// instruction that ends at `pc`, reading straight back; -1 if that cannot be told.
int64_t flow_constant_before(const GPtrArray *function, uint64_t pc, int number);
