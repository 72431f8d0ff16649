// The reader `v8_reader`.
#pragma once

#include "profiler/runtimes/v8/v8_heap.h"

// The heap of its process, which it owns; NULL if that cannot be read.
struct v8_heap *v8_frames_heap(void *reader);
