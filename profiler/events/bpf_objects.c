#include "profiler/events/bpf_objects.h"

#include "schema/embedded.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#define ALTERNATIVE_MARK "__"

extern const struct embedded bpf_files[];

struct loaded {
    const struct embedded *file;
    struct bpf_object *object; // NULL if it was refused
    int refusal;               // then, the errno
    GHashTable *links;         // struct bpf_link by struct bpf_program; NULL while it rests
    GHashTable *refusals;      // errno by the name of an optional program, less its "__" part
    int holders;
};

struct bpf_objects {
    GPtrArray *all; // struct loaded
};

// The verifier's reasons are for developers: G_MESSAGES_DEBUG=all shows them.
G_GNUC_PRINTF(2, 0)
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_DEBUG)
        g_logv(NULL, G_LOG_LEVEL_DEBUG, format, arguments);
    return 0;
}

static void unload(struct loaded *loaded)
{
    g_clear_pointer(&loaded->links, g_hash_table_unref);
    g_clear_pointer(&loaded->object, bpf_object__close);
}

static void loaded_free(gpointer data)
{
    struct loaded *loaded = data;
    unload(loaded);
    g_hash_table_unref(loaded->refusals);
    g_free(loaded);
}

struct bpf_objects *bpf_objects_new(void)
{
    libbpf_set_print(log_libbpf);
    return g_memdup2(&(struct bpf_objects){g_ptr_array_new_with_free_func(loaded_free)},
                     sizeof(struct bpf_objects));
}

void bpf_objects_free(struct bpf_objects *objects)
{
    if (!objects)
        return;
    // The kernel waits for a grace period to take the earlier of two programs off a tracepoint.
    while (objects->all->len > 0)
        g_ptr_array_remove_index(objects->all, objects->all->len - 1);
    g_ptr_array_unref(objects->all);
    g_free(objects);
}

// Once a program has loaded, no privilege would help another.
static void fail_refused(const char *name, int cause, bool is_first, GError **error)
{
    g_set_error(error, STALL_ERROR,
                cause == EPERM && is_first ? STALL_ERROR_PERMISSION : STALL_ERROR_UNSUPPORTED,
                "the kernel refused the BPF program '%s' (%s)", name,
                cause == ESRCH ? "it lacks a hook, or BTF" : g_strerror(cause));
}

static void destroy_link(gpointer link)
{
    bpf_link__destroy(link);
}

// Returns 0 or an errno. A program whose section names no hook is left for its user to attach.
static int attach(struct loaded *loaded)
{
    loaded->links = g_hash_table_new_full(NULL, NULL, NULL, destroy_link);
    for (struct bpf_program *at = NULL; (at = bpf_object__next_program(loaded->object, at));) {
        if (!bpf_program__autoload(at) || !strchr(bpf_program__section_name(at), '/'))
            continue;
        struct bpf_link *link = bpf_program__attach(at);
        if (!link) {
            int cause = errno;
            g_clear_pointer(&loaded->links, g_hash_table_unref);
            return cause;
        }
        g_hash_table_insert(loaded->links, at, link);
    }
    return 0;
}

static void share_maps(const struct bpf_objects *objects, struct bpf_object *object)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        int fd = -1;
        for (guint i = 0; fd < 0 && !bpf_map__is_internal(map) && i < objects->all->len; i++)
            fd = loaded_map_fd(objects->all->pdata[i], bpf_map__name(map));
        if (fd >= 0)
            bpf_map__reuse_fd(map, fd);
    }
}

static void size_maps(struct bpf_object *object)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));)
        if (g_str_has_suffix(bpf_map__name(map), "_by_cpu"))
            bpf_map__set_max_entries(map, bpf_map__max_entries(map) * libbpf_num_possible_cpus());
}

static struct bpf_object *open_file(const struct embedded *file)
{
    const struct bpf_object_open_opts options = {sizeof options, .object_name = "stallscope"};
    return bpf_object__open_mem(file->text, file->size, &options);
}

// Loads and attaches it, with the optional programs that are named. Returns 0 or an errno.
static int try_with(const struct bpf_objects *objects, struct loaded *loaded, GPtrArray *optional)
{
    unload(loaded);
    if (!(loaded->object = open_file(loaded->file)))
        return errno;
    for (guint i = 0; i < optional->len; i++)
        bpf_program__set_autoload(
            bpf_object__find_program_by_name(loaded->object, optional->pdata[i]), true);
    size_maps(loaded->object);
    share_maps(objects, loaded->object);
    int cause = -bpf_object__load(loaded->object) ?: attach(loaded);
    if (cause)
        unload(loaded);
    return cause;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

// `types` are the kernel's, which are read when first needed.
static bool lacks_tracepoint(struct btf **types, const struct bpf_program *program)
{
    if (bpf_program__expected_attach_type(program) != BPF_TRACE_RAW_TP)
        return false;
    if (!*types && !(*types = btf__load_vmlinux_btf()))
        return true;
    g_autofree char *type =
        g_strconcat("btf_trace_", strchr(bpf_program__section_name(program), '/') + 1, NULL);
    return btf__find_by_name_kind(*types, type, BTF_KIND_TYPEDEF) < 0;
}

// Those that are sure to fail are left out, since each attempt verifies the whole object.
static GPtrArray *list_optional(const struct embedded *file)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct bpf_object *object = open_file(file);
    struct btf *types = NULL;
    for (struct bpf_program *at = NULL; object && (at = bpf_object__next_program(object, at));)
        if (!bpf_program__autoload(at) && !lacks_tracepoint(&types, at))
            g_ptr_array_add(names, g_strdup(bpf_program__name(at)));
    btf__free(types);
    bpf_object__close(object);
    g_ptr_array_sort(names, compare_names);
    return names;
}

static size_t stem_length(const char *name)
{
    const char *mark = strstr(name, ALTERNATIVE_MARK);
    return mark ? (size_t)(mark - name) : strlen(name);
}

static bool have_one_stem(const char *a, const char *b)
{
    return stem_length(a) == stem_length(b) && strncmp(a, b, stem_length(a)) == 0;
}

// Chooses `name`, unless an alternative to it has been chosen.
static bool choose(GPtrArray *chosen, char *name)
{
    if (chosen->len > 0 && have_one_stem(chosen->pdata[chosen->len - 1], name))
        return false;
    g_ptr_array_add(chosen, name);
    return true;
}

// One refused program fails its whole object, and the error does not say which. So if the first
// choices fail together, they are tried one by one.
static int load(const struct bpf_objects *objects, struct loaded *loaded)
{
    g_autoptr(GPtrArray) optional = list_optional(loaded->file), chosen = g_ptr_array_new();
    for (guint i = 0; i < optional->len; i++)
        choose(chosen, optional->pdata[i]);
    int cause = try_with(objects, loaded, chosen);
    if (!cause || optional->len == 0)
        return cause;

    g_ptr_array_set_size(chosen, 0);
    if ((cause = try_with(objects, loaded, chosen)))
        return cause;
    for (guint i = 0; i < optional->len; i++) {
        char *name = optional->pdata[i];
        if (!choose(chosen, name) || !(cause = try_with(objects, loaded, chosen)))
            continue;
        g_ptr_array_set_size(chosen, (int)chosen->len - 1);
        g_hash_table_insert(loaded->refusals, g_strndup(name, stem_length(name)),
                            GINT_TO_POINTER(cause));
    }
    return loaded->object ? 0 : try_with(objects, loaded, chosen);
}

static struct loaded *find(struct bpf_objects *objects, const char *name)
{
    g_autofree char *file_name = g_strconcat(name, ".bpf.o", NULL);
    const struct embedded *file = bpf_files;
    while (file->name && !g_str_equal(file->name, file_name))
        file++;
    g_assert(file->name);
    for (guint i = 0; i < objects->all->len; i++)
        if (((struct loaded *)objects->all->pdata[i])->file == file)
            return objects->all->pdata[i];

    struct loaded *loaded = g_new(struct loaded, 1);
    *loaded = (struct loaded){
        .file = file, .refusals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    // libbpf raises this limit where it is refused BPF, and a launched command would inherit that.
    struct rlimit locked;
    getrlimit(RLIMIT_MEMLOCK, &locked);
    loaded->refusal = load(objects, loaded);
    setrlimit(RLIMIT_MEMLOCK, &locked);
    g_ptr_array_add(objects->all, loaded);
    return loaded;
}

struct loaded *bpf_objects_get(struct bpf_objects *objects, const char *name, GError **error)
{
    struct loaded *loaded = find(objects, name);
    int cause = !loaded->object ? loaded->refusal : loaded->links ? 0 : attach(loaded);
    if (!cause)
        return loaded;
    fail_refused(name, cause, loaded == objects->all->pdata[0], error);
    return NULL;
}

void loaded_hold(struct loaded *loaded)
{
    loaded->holders++;
}

void loaded_release(struct loaded *loaded)
{
    loaded->holders--;
}

void bpf_objects_rest(struct bpf_objects *objects)
{
    for (guint i = 0; i < objects->all->len; i++) {
        struct loaded *loaded = objects->all->pdata[i];
        if (loaded->holders == 0)
            g_clear_pointer(&loaded->links, g_hash_table_unref);
    }
}

int loaded_map_fd(const struct loaded *loaded, const char *name)
{
    struct bpf_map *map =
        loaded->object ? bpf_object__find_map_by_name(loaded->object, name) : NULL;
    return map ? bpf_map__fd(map) : -1;
}

static struct bpf_program *find_program(const struct loaded *loaded, const char *name)
{
    for (struct bpf_program *at = NULL; (at = bpf_object__next_program(loaded->object, at));) {
        const char *own = bpf_program__name(at);
        if (bpf_program__autoload(at) &&
            (strstr(name, ALTERNATIVE_MARK) ? g_str_equal(own, name) : have_one_stem(own, name)))
            return at;
    }
    return NULL;
}

int loaded_program_fd(const struct loaded *loaded, const char *name, GError **error)
{
    const struct bpf_program *program = find_program(loaded, name);
    if (program)
        return bpf_program__fd(program);
    fail_refused(name, GPOINTER_TO_INT(g_hash_table_lookup(loaded->refusals, name)) ?: ESRCH, false,
                 error);
    return -1;
}

void bpf_objects_tune(struct bpf_objects *objects, const char *name, const void *parameters,
                      size_t size)
{
    const struct loaded *loaded = find(objects, name);
    if (!loaded->object)
        return;
    const struct bpf_map *map = bpf_object__find_map_by_name(loaded->object, ".data.parameters");
    g_assert(map && bpf_map__value_size(map) == size);
    bpf_map_update_elem(bpf_map__fd(map), &(uint32_t){0}, parameters, BPF_ANY);
}

static GString *read_only_value(const struct bpf_map *map)
{
    bool has_copies = bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY;
    size_t size = (size_t)bpf_map__value_size(map) * (has_copies ? libbpf_num_possible_cpus() : 1);
    g_autoptr(GString) bytes = g_string_set_size(g_string_sized_new(size), size);
    bool is_read =
        bpf_map__lookup_elem(map, &(uint32_t){0}, sizeof(uint32_t), bytes->str, size, 0) == 0;
    return is_read ? g_steal_pointer(&bytes) : NULL;
}

GString *loaded_iterate(const struct loaded *loaded, const char *program)
{
    const struct bpf_map *map = bpf_object__find_map_by_name(loaded->object, program);
    if (map)
        return read_only_value(map);
    const struct bpf_link *link = g_hash_table_lookup(loaded->links, find_program(loaded, program));
    int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
    if (fd < 0)
        return NULL;
    GString *bytes = g_string_new(NULL);
    char buffer[32768];
    // EAGAIN says that a great many tasks in a row wrote nothing.
    for (ssize_t size; (size = read(fd, buffer, sizeof buffer)) != 0;) {
        if (size > 0)
            g_string_append_len(bytes, buffer, size);
        else if (errno != EAGAIN && errno != EINTR)
            break;
    }
    close(fd);
    return bytes;
}
