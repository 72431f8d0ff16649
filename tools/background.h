// A thread for jobs that may block, on a disk, a pipe or a terminal. They are done in order.
#pragma once

#include "schema/error.h"

struct background;

struct background *background_new(const char *name, GError **error);

// A job that has not finished is abandoned to its thread, with all that it refers to.
void background_free(struct background *background);

void background_push(struct background *background, void (*job)(void *), void *data);

// Whether a job has yet to finish. Once it is false, the caller sees all that the jobs wrote.
bool background_is_busy(struct background *background);

// Polls readable when a job has finished since background_is_busy was last called.
int background_fd(const struct background *background);
