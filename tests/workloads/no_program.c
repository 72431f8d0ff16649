// A library for LD_PRELOAD, with which a BPF program fails to load if its name begins with
// $REFUSED.
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

int bpf_object__load(struct bpf_object *object)
{
    const char *refused = getenv("REFUSED");
    for (struct bpf_program *at = NULL; refused && (at = bpf_object__next_program(object, at));)
        if (bpf_program__autoload(at) &&
            strncmp(bpf_program__name(at), refused, strlen(refused)) == 0)
            return -(errno = EPERM);
    int (*load)(struct bpf_object *) = dlsym(RTLD_NEXT, __func__);
    return load(object);
}
