// The subscriptions of one setting of a hook: the first, and one for each family (see adoption.h)
// that came later and that the first does not hear.
#pragma once

#include "profiler/events/feed.h"

struct subscriptions;

// Until it is freed, `owners` leads from the id of each of their records to `owner`.
struct subscriptions *subscriptions_new(struct feed *feed, GHashTable *owners, void *owner);
void subscriptions_free(struct subscriptions *subscriptions);

// `family` is 0 for the first. With `may_overlap`, some of its threads may have the hook already.
bool subscriptions_add(struct subscriptions *subscriptions, const struct feed_request *request,
                       uint32_t family, bool may_overlap, GError **error);
// Closes that family's, and forgets its ids.
void subscriptions_release(struct subscriptions *subscriptions, uint32_t family);

// NULL once they are closed.
const struct subscription *subscriptions_first(const struct subscriptions *subscriptions);
void subscriptions_enable(struct subscriptions *subscriptions, bool on);
// Their records may still come.
void subscriptions_close(struct subscriptions *subscriptions);

// A thread may have the hook twice on a CPU, and then the one that is heard first counts.
bool subscriptions_is_repeat(struct subscriptions *subscriptions, uint32_t thread_id,
                             const struct record *record);
