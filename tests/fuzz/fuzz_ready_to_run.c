// The input is a .NET assembly, as it lies in memory.
#include "profiler/host/host.h"
#include "profiler/runtimes/dotnet/ready_to_run.h"

#include <errno.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct memory {
    struct host host;
    const char *bytes;
    size_t size;
};

static GString *answer(struct host *host, const char *question)
{
    const struct memory *memory = (struct memory *)host;
    uint64_t address = g_ascii_strtoull(strrchr(question, ' '), NULL, 16);
    errno = EFAULT;
    return address < memory->size
               ? g_string_new_len(memory->bytes + address, (gssize)(memory->size - address))
               : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory memory = {{answer}, (const char *)data, size};
    host_use(&memory.host);
    struct ready_to_run *code = ready_to_run_read((struct image){1});
    for (uint64_t address = 0; code && address < 64; address += 16)
        g_free(
            metadata_method_name(ready_to_run_metadata(code), ready_to_run_method(code, address)));
    ready_to_run_free(code);
    host_use(NULL);
    return 0;
}
