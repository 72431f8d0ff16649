// Loads, runs and unloads each library in turn, and prints where it was. Arguments: MILLISECONDS
// LIBRARY...
#include "workload.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int i = 2; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*run)(int64_t) = library ? dlsym(library, "plugin_run") : NULL;
        if (!run)
            return 1;
        printf("{\"address\": %lu}\n", (unsigned long)run);
        fflush(stdout);
        run(atol(argv[1]) * MS);
        dlclose(library);
    }
    return 0;
}
