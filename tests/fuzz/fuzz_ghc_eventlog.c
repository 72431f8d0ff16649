// The input is a GHC eventlog.
#include "tests/fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    import_fuzzed(&(struct import_options){.type = "ghc-eventlog"}, data, size);
    return 0;
}
