// The input is what `jfr print --xml` prints, or the header of a JFR file.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "jfr"}, data, size);
    return 0;
}
