// Closes the descriptors of uprobes on a thread of its own. The kernel waits out several grace
// periods for each, and in those hundreds of milliseconds the recorder would poll nothing.
#pragma once

// Takes `fd`. They are closed in the order given. Call both from one thread.
void closer_close(int fd);
// Returns once all are closed.
void closer_wait(void);
