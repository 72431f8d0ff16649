// systemd's units, as the cgroups that it makes for them. systemd itself is never asked.
#pragma once

#include "schema/error.h"

// The unit that systemctl would take `text` for: "nginx.service" for "nginx". Fails with
// STALL_ERROR_USAGE if that can have no processes.
char *unit_name(const char *text, GError **error);

// The folder of the unit's cgroup, in whichever slice below `manager`; NULL while it has none.
// `manager` is the top of a hierarchy, or the cgroup of a user's own systemd.
char *unit_find(const char *manager, const char *name);
