// Turns rows as the file has them into a recording as recording.h describes it.
#pragma once

#include "schema/recording.h"

// `rows` has a GArray for each table after the header's; those with ids are in the order of their
// ids, behind one zeroed row. The recording takes their contents, and `rows` is left all NULL.
// An id that leads nowhere becomes 0. O(n), plus sorting the rows that came late.
void link_recording(struct recording *recording, GArray *rows[TABLE_COUNT]);
