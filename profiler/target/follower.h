// Keeps the session's processes in step with a selector: adopts those that match at the start, and
// for a name, a cgroup or a unit, those that come to match. One that was adopted stays.
#pragma once

#include "profiler/session/session.h"

struct follower;

// Fails as search_new does. The session need have no feed yet.
struct follower *follower_new(struct session *session, const struct selector *selector,
                              GError **error);
// The session must have closed its listeners.
void follower_free(struct follower *follower);

// What is recorded, for the header: the command lines of pids, and else the options.
char *follower_subject(const struct follower *follower);

// Adopts what matches now. Fails if a pid cannot be recorded, or none of several matches can.
bool follower_start(struct follower *follower, GError **error);

// For after each take of records.
void follower_tick(struct follower *follower);
void follower_lost(struct follower *follower, enum stream stream);

// Whether pids were given, and all have exited.
bool follower_has_ended(const struct follower *follower);

// Fails if no process has been adopted.
bool follower_check_found(const struct follower *follower, GError **error);
