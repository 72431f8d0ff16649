// A file of every question that the recorder asked of its host and its feed, with the answers. It
// holds the target's stacks and environment, and the names of other processes. The file is a run of
// steps, one for each call of the profiler. It is for the build that wrote it, or one much like it.
#pragma once

#include "profiler/host/host.h"

// Observing this question begins a step, which the answer names.
#define CAPTURE_STEP "step"

struct capture_writer;

// Creates `path` with mode 0600; it must not exist. The answers come from `source`, or from the
// machine if that is NULL.
struct capture_writer *capture_writer_new(const char *path, struct host *source, GError **error);
// The host that writes to it.
struct host *capture_writer_host(struct capture_writer *writer);
// Fails if anything so far could not be written.
bool capture_writer_flush(struct capture_writer *writer, GError **error);
void capture_writer_free(struct capture_writer *writer);

struct capture_reader;

struct capture_reader *capture_reader_new(const char *path, GError **error);
void capture_reader_free(struct capture_reader *reader);
typedef struct capture_reader CaptureReader;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureReader, capture_reader_free)

// The host that answers from the current step, giving one question's answers in their order. So
// that a changed recorder can still run, a clock or a file that is asked about more often than it
// was gives its latest answer again.
struct host *capture_reader_host(struct capture_reader *reader);

// Moves to the next step, and returns its name, valid until the next call. NULL at the end, or at a
// step that was cut short.
const char *capture_reader_step(struct capture_reader *reader);

// The first question so far that had no answer or was not asked again, or NULL.
const char *capture_reader_divergence(const struct capture_reader *reader);
