// Merges a thread's Python frames with its native ones: the reader `python_reader`.
#pragma once

#include "profiler/runtimes/cpython/versions.h"

// What the kernel needs to read the frames of the reader's process; NULL if that is not known.
const struct python_layout *python_frames_layout(void *reader);

// False if the capture has no Python frames.
bool python_frames_head(const struct capture *capture, struct python_head *head);
