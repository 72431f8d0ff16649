// The messages of .NET's diagnostics socket. The protocol is
// documentation/design-docs/ipc-protocol.md of the dotnet/diagnostics repository.
//
// Each request takes a connection of its own, on which the reply comes. The functions that make one
// return that connection, or -1. `path` is the socket's, as the process sees it.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define DOTNET_HEADER_BYTES 20 // the magic with its NUL, the size, the command, and two spare bytes
#define DOTNET_SESSION_REPLY_BYTES (DOTNET_HEADER_BYTES + 8)

// The paths (char *) that may be the process's socket.
GPtrArray *dotnet_sockets(pid_t pid);

// Starts a session of GC events. They follow the reply, in the nettrace format.
int dotnet_start_events(pid_t pid, const char *path);
int dotnet_stop_events(pid_t pid, const char *path, uint64_t session_id);
int dotnet_switch_perf_map(pid_t pid, const char *path, bool on);

bool dotnet_reply_is_ok(const GByteArray *reply);
// From a good reply to dotnet_start_events.
uint64_t dotnet_reply_session_id(const GByteArray *reply);
