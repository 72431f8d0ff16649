// Commits a live recording from a thread of its own. A commit waits for the disk, and the disk may
// be the very thing that stalls the service.
#pragma once

#include "tools/record_monitor.h"
#include "tools/record_target.h"

struct saver;

// Fails if the filesystem has no room for a recording.
struct saver *saver_new(const struct record_options *options, struct writer *writer,
                        GError **error);
// Not while it is busy, when the writer and the monitor are in use too.
void saver_free(struct saver *saver);

// Begins to commit the rows that were put, with an update of `monitor` if one is due; that may be
// NULL. It does nothing while a commit is under way, nor for a while after a slow one.
void saver_begin(struct saver *saver, struct monitor *monitor);

// Call saver_collect when the descriptor polls readable. It fails if the commit did, unless a
// reader held the file: then the rows wait for the next.
int saver_fd(const struct saver *saver);
bool saver_collect(struct saver *saver, GError **error);

// Whether a commit has yet to be collected.
bool saver_is_busy(const struct saver *saver);

// Whether the file has its real name, as of the last commit that was collected.
bool saver_has_published(const struct saver *saver);

// False, with a note that says why, when the recording must end for lack of room.
bool saver_has_room(struct saver *saver);

// Commits every row, with the last update of `monitor` unless that is NULL. It waits for a reader
// for a minute, and for the disk as long as it takes. Once we have been told to stop it gives up on
// both sooner, and may then be left busy.
bool saver_finish(struct saver *saver, struct monitor *monitor, struct target *target,
                  GError **error);
