// The input is a JVM's log.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "jvm-log"}, data, size);
    return 0;
}
