// The notes that commands write. schema/note.h says how their words are made.
#pragma once

#include "schema/note.h"

static const struct note_type note_metrics_blocked = {
    "metrics.blocked", NOTE_WARNING,
    "The metrics are stale: writing {subject} blocks, as a pipe does that nobody reads."};
static const struct note_type note_metrics_failed = {"metrics.failed", NOTE_WARNING,
                                                     "The metrics are stale: {reason}."};

static const struct note_type note_trigger_held = {
    "trigger.held", NOTE_INFO, "The trigger {subject} held at {after_s:.3f} s: {reason}",
    .is_event = true};
static const struct note_type note_trigger_undecided = {
    "trigger.undecided", NOTE_WARNING,
    "The trigger {subject} could not always be decided; 'analyze --fail-if' says why."};
static const struct note_type note_trigger_full = {
    "trigger.full", NOTE_WARNING,
    "Triggers have kept their {kept_mib} MiB, so later hits keep nothing; --trigger-size allows "
    "more."};

static const struct note_type note_spikes_unseen = {
    "spikes.unseen", NOTE_WARNING,
    "No spike could have been seen so far: the target has served no request, and has no thread "
    "that is known to wait for work. 'stallscope doctor' says what this machine lacks."};

static const struct note_type note_ended_at_max_size = {
    "ended.max-size", NOTE_INFO, "The recording ended at its --max-size of {max_bytes:size}."};
static const struct note_type note_ended_for_disk = {
    "ended.disk-full", NOTE_WARNING,
    "The recording ended early so as not to fill the disk, which had {free_bytes:size} of free "
    "space left. Make room or write to another filesystem; --keep bounds a file."};
