// Which processor a machine has, by its sysfs alone, so that any can be described on any other.
#pragma once

#include <stdbool.h>

struct processor {
    // "intel-06-ad" and "amd-19-11" have the family and the model, and "arm-41-d40" has the
    // implementer and the part, in hexadecimal. Any other is "unknown".
    char id[24];
    bool is_guest; // it says that it runs under a hypervisor, which only x86 does
};

struct processor processor_identify(const char *sysfs);
