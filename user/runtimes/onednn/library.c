/* Offsets are learnt by evaluating an accessor on fake objects and noting what it reads. */
#include "runtimes/onednn/library.h"

#include "event/names.h"
#include "runtimes/onednn/memory_desc.h"

#include <string.h>

#define FAKE_BYTES (UINT64_C(1) << 20)
#define FAKE(object) (FAKE_DESCRIPTOR + (object)*FAKE_BYTES)
#define MAX_NAMES 4096

enum object { DESCRIPTOR, IMPL, DESCRIPTOR_VTABLE, IMPL_VTABLE, OBJECT_COUNT };

/* The offsets that an accessor read. Every field of the fake descriptor points to the fake impl,
 * whose fields are all 0. */
struct read_log {
    struct library *library;
    uint64_t vtables[2];
    uint32_t last[OBJECT_COUNT];
    uint32_t first_int, lowest; /* of the impl's fields */
};

static bool log_read(uint64_t address, void *bytes, size_t size, void *context)
{
    struct read_log *log = context;
    const uint64_t object = (address - FAKE_DESCRIPTOR) / FAKE_BYTES;
    const uint32_t offset = address % FAKE_BYTES;
    uint64_t value = 0;

    if (object >= OBJECT_COUNT || size > sizeof value)
        return false;
    if (object >= DESCRIPTOR_VTABLE) {
        if (!pointers_read(evaluator_pointers(log->library->evaluator),
                           log->vtables[object - DESCRIPTOR_VTABLE] + offset, &value))
            return false;
    } else if (offset == 0) {
        value = FAKE(object + DESCRIPTOR_VTABLE);
    } else if (object == DESCRIPTOR) {
        value = FAKE(IMPL);
    } else {
        log->first_int = log->first_int || size != 4 ? log->first_int : offset;
        log->lowest = log->lowest ? MIN(log->lowest, offset) : offset;
    }
    log->last[object] = offset ? offset : log->last[object];
    memcpy(bytes, &value, size);
    return true;
}

static void clear_log(struct read_log *log)
{
    memset(log->last, 0, sizeof log->last);
    log->first_int = log->lowest = 0;
}

/* Evaluates an accessor and gives its first output. A failure gives 0 and clears the log. */
static uint64_t try_accessor(struct read_log *log, const char *name, struct evaluation call)
{
    clear_log(log);
    call.read = log_read;
    call.context = log;
    if (evaluate(log->library->evaluator, library_function(log->library, name), &call))
        return call.scratch[0];
    clear_log(log);
    return 0;
}

static uint64_t try_getter(struct read_log *log, const char *name, uint64_t object)
{
    return try_accessor(log, name, (struct evaluation){.arguments = {object, SCRATCH(0)}});
}

static void try_query(struct read_log *log, enum query query)
{
    try_accessor(log, "dnnl_primitive_desc_query",
                 (struct evaluation){.arguments = {FAKE(DESCRIPTOR), query, 0, SCRATCH(0)}});
}

/* create_primitive_iface has no symbol in a stripped build. It is the method after query. */
static void learn_look_ups(struct library *library, uint32_t query_slot)
{
    struct pointers *pointers = evaluator_pointers(library->evaluator);
    const uint64_t vtables[] = {
        library->descriptor_vtable,
        pointers_find_vtable(pointers, "N4dnnl4impl30reorder_primitive_desc_iface_tE")};

    for (size_t i = 0; i < G_N_ELEMENTS(vtables); i++)
        if (!vtables[i] ||
            !pointers_read(pointers, vtables[i] + query_slot + sizeof(uint64_t),
                           &library->look_ups[i]) ||
            !elf_offset_of(library->file, library->look_ups[i], PF_X))
            library->look_ups[i] = 0;
}

static bool note_field(uint64_t address, G_GNUC_UNUSED void *bytes, size_t size, void *offset)
{
    if (address - FAKE(DESCRIPTOR) < FAKE_BYTES && size == sizeof address)
        *(uint32_t *)offset = address - FAKE(DESCRIPTOR);
    return false;
}

/* Finds where a primitive keeps its descriptor, for which libtorch may have no accessor. An
 * execution first checks the engine, which the descriptor holds, so its first read is that
 * field. */
static void learn_descriptor_field(struct library *library)
{
    struct evaluation call = {.arguments = {FAKE(DESCRIPTOR), SCRATCH(0)},
                              .read = note_field,
                              .context = &library->layout.primitive_desc};

    evaluate(library->evaluator, library_function(library, "dnnl_primitive_execute"), &call);
}

static bool learn_primitives(struct read_log *log)
{
    struct tt_onednn_layout *layout = &log->library->layout;

    learn_descriptor_field(log->library);
    try_query(log, QUERY_KIND);
    layout->desc_impl = log->last[DESCRIPTOR];
    layout->impl_kind = log->first_int;
    if (!layout->primitive_desc || !layout->desc_impl || !layout->impl_kind)
        return false;
    learn_look_ups(log->library, log->last[DESCRIPTOR_VTABLE]);
    for (enum query query = QUERY_SRC; query < QUERY_WORKSPACE; query++) {
        try_query(log, query);
        log->library->md_slots[query - QUERY_SRC] = log->last[IMPL_VTABLE];
    }
    return true;
}

/* Finds where an impl keeps its attributes, for which libtorch has no accessor. The query for
 * memory consumption reads the scratchpad mode, which is one of them. */
static void learn_attributes(struct read_log *log)
{
    try_query(log, QUERY_MEMORY_CONSUMPTION);
    const uint32_t mode_in_impl = log->first_int;
    try_getter(log, "dnnl_primitive_attr_get_scratchpad_mode", FAKE(IMPL));
    if (!log->first_int || mode_in_impl <= log->first_int)
        return;

    const uint32_t attributes = mode_in_impl - log->first_int;
    const uint64_t post_ops =
        try_getter(log, "dnnl_primitive_attr_get_post_ops", FAKE(IMPL) + attributes);
    try_getter(log, "dnnl_post_ops_len", post_ops);
    log->library->layout.impl_post_ops = log->lowest;
    log->library->impl_attributes = log->lowest ? attributes : 0;
}

/* Each word of this memory descriptor holds its own offset, plus one. */
static bool read_numbered(uint64_t address, void *bytes, size_t size, G_GNUC_UNUSED void *context)
{
    const uint64_t value = address - FAKE(IMPL) + 1;

    return value <= FAKE_BYTES && size <= sizeof value && memcpy(bytes, &value, size);
}

static uint64_t query_md(struct library *library, enum query query)
{
    struct evaluation call = {.arguments = {FAKE(IMPL), query, SCRATCH(0)}, .read = read_numbered};

    evaluate(library->evaluator, library_function(library, "dnnl_memory_desc_query"), &call);
    return call.scratch[0];
}

/* 2.x has the descriptor in its public header. 3.x hid it, and then moved the rank and extras. */
static bool learn_memory(struct read_log *log)
{
    struct library *library = log->library;
    const uint64_t md = try_getter(log, "dnnl_memory_get_memory_desc", FAKE(IMPL));

    library->layout.memory_md = md - FAKE(IMPL) < FAKE_BYTES ? md - FAKE(IMPL) : 0;
    library->md_extra = library->version.major == 2 || library->version.minor < 4 ? 616 : 640;
    if (library->version.major == 2)
        return true;
    library->layout.md_rank = query_md(library, QUERY_RANK) - 1;
    return library->layout.md_rank <= sizeof(uint32_t) &&
           query_md(library, QUERY_DIMS) == FAKE(IMPL) + MD_DIMS &&
           query_md(library, QUERY_DATA_TYPE) == MD_DATA_TYPE + 1;
}

uint64_t component_of_kind(const char *kind)
{
    g_autofree char *plain =
        g_strndup(kind, strlen(kind) - (g_str_has_suffix(kind, "_v2") ? 3 : 0));

    return strcmp(plain, "logsoftmax") == 0 ? TT_SOFTMAX
                                            : component_by_name(plain) & PRIMITIVE_COMPONENTS;
}

static bool learn(struct library *library, GError **error)
{
    struct pointers *pointers = evaluator_pointers(library->evaluator);
    struct evaluation version = {0};

    if (!evaluate(library->evaluator, library_function(library, "dnnl_version"), &version) ||
        !elf_read(library->file, version.result, &library->version, sizeof library->version))
        return fail(error, "oneDNN is not traced: dnnl_version cannot be decoded");
    if (library->version.major != 2 && library->version.major != 3)
        return fail(error, "oneDNN %d.%d is not traced: only 2.x and 3.x are known",
                    library->version.major, library->version.minor);

    library->descriptor_vtable = pointers_find_vtable(pointers, "19dnnl_primitive_desc");
    struct read_log log = {
        library, .vtables = {library->descriptor_vtable,
                             pointers_find_vtable(pointers, "N4dnnl4impl16primitive_desc_tE")}};
    if (!log.vtables[0] || !log.vtables[1] || !learn_primitives(&log) || !learn_memory(&log))
        return fail(error, "oneDNN %d.%d is not traced: the layout of its objects cannot be learnt",
                    library->version.major, library->version.minor);
    learn_attributes(&log);
    library->layout.has_info = library->version.major == 3 && library->version.minor >= 12;
    for (unsigned kind = 1; kind < ONEDNN_MAX_KINDS; kind++)
        library->layout.component_bits[kind] =
            component_of_kind(library_name(library, NAME_KIND, kind));
    return true;
}

struct library *library_learn(const struct elf_file *file, GError **error)
{
    g_autofree struct symbol *execute = symbol_find(file, SYMBOLS_ALL, "dnnl_primitive_execute");

    if (!execute)
        return NULL;
    struct library *library = g_new(struct library, 1);
    *library = (struct library){
        .file = file,
        .evaluator = evaluator_new(file),
        .symbols = symbols_find(file, SYMBOLS_ALL, (const char *[]){"dnnl_", NULL}),
        .names = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (!learn(library, error))
        g_clear_pointer(&library, library_free);
    return library;
}

void library_free(struct library *library)
{
    evaluator_free(library->evaluator);
    symbols_free(library->symbols);
    g_hash_table_unref(library->names);
    g_free(library->quantization);
    g_free(library);
}

uint64_t library_function(const struct library *library, const char *name)
{
    return symbols_function(library->symbols, name);
}

const char *library_name(struct library *library, enum naming naming, uint32_t value)
{
    static const char *const functions[] = {
        [NAME_KIND] = "dnnl_prim_kind2str",
        [NAME_DATA_TYPE] = "dnnl_dt2str",
        [NAME_FORMAT_KIND] = "dnnl_fmt_kind2str",
        [NAME_PROPAGATION] = "dnnl_prop_kind2str",
        [NAME_ALGORITHM] = "dnnl_alg_kind2str",
        [NAME_STATUS] = "dnnl_status2str",
        [NAME_SCRATCHPAD] = "dnnl_scratchpad_mode2str",
        [NAME_FPMATH] = "dnnl_fpmath_mode2str",
        [NAME_ACCUMULATION] = "dnnl_accumulation_mode2str",
        [NAME_QUANTIZATION] = "dnnl_quantization_mode2str",
    };
    void *key = GSIZE_TO_POINTER((uint64_t)naming << 32 | value);
    const char *known = g_hash_table_lookup(library->names, key);

    if (known || g_hash_table_size(library->names) >= MAX_NAMES)
        return known ? known : "?";
    g_autofree char *name =
        evaluate_name(library->evaluator, library_function(library, functions[naming]), value);
    char *kept = g_strdup(name && !g_str_has_prefix(name, "unknown") ? name : "?");
    g_hash_table_insert(library->names, key, kept);
    return kept;
}

const char *library_dtype(struct library *library, uint32_t data_type)
{
    static const char *const renamed[][2] = {
        {"s8", "i8"}, {"s32", "i32"}, {"s64", "i64"}, {"boolean", "bool"}};
    const char *name = library_name(library, NAME_DATA_TYPE, data_type);

    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++)
        if (strcmp(name, renamed[i][0]) == 0)
            return renamed[i][1];
    return name;
}
