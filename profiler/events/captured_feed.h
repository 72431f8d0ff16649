// A feed that goes through a host, so that one capture holds the events and all else in their
// order.
#pragma once

#include "profiler/events/feed.h"
#include "profiler/host/host.h"

// Takes over `source`, and has `host` observe all that comes from it. With a NULL `source`, the
// host answers in its place, and only then can it fail.
struct feed *captured_feed_new(struct feed *source, struct host *host, GError **error);
