// What a signal does to a command: it ends it at once, and leaves no temporary file.
#pragma once

// Handles each signal that would end us, unless it is ignored, as under nohup.
void interrupt_init(void);

// From now on such a signal is a failure, with a message and status 1.
void interrupt_as_failure(void);

// Ends the process by the signal `number`, though it may be blocked.
void interrupt_die(int number);
