// A thread, as the recorder's pid namespace numbers it. Both are 0 if it lies outside.
#pragma once

#include <stdint.h>

struct ids {
    uint32_t pid, tid;
};
