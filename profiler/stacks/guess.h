// Carries a walk on where no rule does, by what looks like a return address.
#pragma once

#include "profiler/stacks/walk.h"

// In place of walk_copy, after STEP_NEEDS_FP.
enum step guess_fp(struct walk *walk);
// In place of walk_copy, from a leaf that is only assumed to have a frame pointer.
enum step guess_leaf(struct walk *walk);
// In place of walk_copy, after it failed to leave a leaf that has RULE_COMPLEX.
enum step guess_saved_sp(struct walk *walk);
