#include "runtimes/onednn/snapshot.h"

#include <string.h>

#define MAX_IMPLEMENTATION 128

const void *snapshot_at(struct snapshot *snapshot, uint64_t address, size_t size)
{
    const uint64_t in_impl = address - snapshot->impl, in_post_ops = address - snapshot->post_ops;

    if (in_impl < snapshot->impl_size && size <= snapshot->impl_size - in_impl) {
        snapshot->consulted = MAX(snapshot->consulted, in_impl + size);
        return snapshot->impl_bytes + in_impl;
    }
    if (in_post_ops < snapshot->post_ops_size && size <= snapshot->post_ops_size - in_post_ops)
        return snapshot->post_ops_bytes + in_post_ops;
    return NULL;
}

static bool read_snapshot(uint64_t address, void *bytes, size_t size, void *context)
{
    struct snapshot *snapshot = context;
    const struct library *library = snapshot->library;
    const void *found = snapshot_at(snapshot, address, size);

    if (size == sizeof(uint64_t) && address == FAKE_DESCRIPTOR)
        found = &library->descriptor_vtable;
    if (size == sizeof(uint64_t) && address == FAKE_DESCRIPTOR + library->layout.desc_impl)
        found = &snapshot->impl;
    return found && memcpy(bytes, found, size);
}

static bool call_at(struct snapshot *snapshot, uint64_t function, struct evaluation *call)
{
    call->read = read_snapshot;
    call->context = snapshot;
    call->load_address = snapshot->load_address;
    return evaluate(snapshot->library->evaluator, function, call);
}

bool snapshot_call(struct snapshot *snapshot, const char *function, struct evaluation *call)
{
    return call_at(snapshot, library_function(snapshot->library, function), call);
}

/* The status, or -1 if the evaluation failed. */
static int ask(struct snapshot *snapshot, enum query query, int index, uint64_t *answer)
{
    struct evaluation call = {.arguments = {FAKE_DESCRIPTOR, query, index, SCRATCH(0)}};
    const bool evaluated = snapshot_call(snapshot, "dnnl_primitive_desc_query", &call);

    *answer = call.scratch[0];
    return evaluated ? (int)call.result : -1;
}

static uint64_t require(struct snapshot *snapshot, enum query query, int index)
{
    uint64_t answer;

    snapshot->failed |= ask(snapshot, query, index, &answer) != 0;
    return answer;
}

static uint64_t vtable_of(struct snapshot *snapshot)
{
    uint64_t vtable = 0;

    read_snapshot(snapshot->impl, &vtable, sizeof vtable, snapshot);
    return vtable - snapshot->load_address;
}

static char *type_of(struct snapshot *snapshot)
{
    return pointers_type_name(evaluator_pointers(snapshot->library->evaluator),
                              vtable_of(snapshot));
}

/* An impl that is still being tried is of a local class, whose mangled name abbreviates `impl`. */
const char *snapshot_engine(struct snapshot *snapshot)
{
    g_autofree char *type = type_of(snapshot);

    return !type                                                   ? NULL
           : strstr(type, "4impl3gpu") || strstr(type, "NS0_3gpu") ? "gpu"
           : strstr(type, "4impl3cpu") || strstr(type, "NS0_3cpu") ? "cpu"
                                                                   : NULL;
}

char *snapshot_class(struct snapshot *snapshot)
{
    g_autofree char *type = type_of(snapshot);
    g_autofree char *mangled = g_strconcat("_Z", type, NULL), *whole = symbol_demangle(mangled);
    char *name = whole ? strstr(whole, "pu::") : NULL;

    if (!name)
        return NULL;
    name[strcspn(name, "<,>")] = 0;
    if (g_str_has_suffix(name, "::pd_t"))
        name[strlen(name) - strlen("::pd_t")] = 0;
    return g_strdup(strrchr(name, ':') ? strrchr(name, ':') + 1 : name);
}

char *snapshot_implementation(struct snapshot *snapshot)
{
    uint64_t name;

    if (ask(snapshot, QUERY_IMPLEMENTATION, 0, &name) != 0)
        return NULL;
    const char *inside = snapshot_at(snapshot, name, MAX_IMPLEMENTATION);
    return inside ? g_strndup(inside, MAX_IMPLEMENTATION)
                  : elf_read_string(snapshot->library->file, name, MAX_IMPLEMENTATION);
}

const char *snapshot_propagation(struct snapshot *snapshot)
{
    uint64_t propagation;
    const int status = ask(snapshot, QUERY_PROPAGATION, 0, &propagation);

    snapshot->failed |= status != 0 && status != ONEDNN_UNIMPLEMENTED;
    return library_name(snapshot->library, NAME_PROPAGATION, propagation);
}

/* oneDNN describes every absent tensor by one static descriptor, which lies in the library's own
 * segments. */
static bool is_absent(const struct snapshot *snapshot, uint64_t address)
{
    const GArray *segments = snapshot->library->file->segments;

    for (unsigned i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct md snapshot_md_at(struct snapshot *snapshot, uint64_t address)
{
    const void *bytes = snapshot_at(snapshot, address, ONEDNN_MD_WHOLE);
    struct md md;

    if (bytes && md_read(snapshot->library, bytes, ONEDNN_MD_WHOLE, &md))
        return md;
    snapshot->failed |= bytes || !is_absent(snapshot, address);
    return (struct md){0};
}

/* True if the user passed format `any`. In 3.x, src_md() and the like take a flag that asks for the
 * user's own descriptor. */
static bool was_left_to_library(struct snapshot *snapshot, enum query query, int index)
{
    struct library *library = snapshot->library;
    struct evaluation call = {.arguments = {snapshot->impl, index, true}};
    uint64_t method;

    if (library->version.major == 2 || query == QUERY_WORKSPACE)
        return false;
    snapshot->failed |=
        !library->md_slots[query - QUERY_SRC] ||
        !pointers_read(evaluator_pointers(library->evaluator),
                       vtable_of(snapshot) + library->md_slots[query - QUERY_SRC], &method) ||
        !call_at(snapshot, method, &call);
    return snapshot_md_at(snapshot, call.result).is.format_kind == FORMAT_ANY;
}

struct md snapshot_md(struct snapshot *snapshot, enum query query, int index)
{
    struct md md = snapshot_md_at(snapshot, require(snapshot, query, index));

    md.chosen = md.rank && was_left_to_library(snapshot, query, index);
    return md;
}

/* Where 2.x keeps each parameter, in the operation descriptors of its public dnnl_types.h. */
static uint64_t legacy_address(struct snapshot *snapshot, enum query query)
{
    enum { MD = 696, DIMS = 96 };
    static const struct {
        uint64_t components;
        enum query query;
        uint32_t offset;
    } places[] = {
        {TT_CONVOLUTION | TT_DECONVOLUTION, QUERY_STRIDES, 16 + 8 * MD},
        {TT_CONVOLUTION | TT_DECONVOLUTION, QUERY_DILATIONS, 16 + 8 * MD + DIMS},
        {TT_CONVOLUTION | TT_DECONVOLUTION, QUERY_PADDING, 16 + 8 * MD + 2 * DIMS},
        {TT_POOLING, QUERY_STRIDES, 16 + 4 * MD},
        {TT_POOLING, QUERY_KERNEL, 16 + 4 * MD + DIMS},
        {TT_POOLING, QUERY_PADDING, 16 + 4 * MD + 2 * DIMS},
        {TT_POOLING, QUERY_DILATIONS, 16 + 4 * MD + 4 * DIMS + 8},
        {TT_ELTWISE, QUERY_ALPHA, 16 + 2 * MD},
        {TT_ELTWISE, QUERY_BETA, 16 + 2 * MD + 4},
        {TT_SOFTMAX, QUERY_AXIS, 8 + 2 * MD},
        {TT_SOFTMAX, QUERY_ALGORITHM, 8 + 2 * MD + 4},
        {TT_BATCH_NORMALIZATION, QUERY_FLAGS, 8 + 5 * MD + 4},
        {TT_LRN, QUERY_LOCAL_SIZE, 16 + 2 * MD},
        {TT_LRN, QUERY_BETA, 16 + 2 * MD + 12},
        {TT_REDUCTION, QUERY_P, 8 + 2 * MD},
        {TT_REDUCTION, QUERY_EPSILON, 8 + 2 * MD + 4},
        {TT_SHUFFLE, QUERY_AXIS, 8 + MD},
        {TT_SHUFFLE, QUERY_GROUP_SIZE, 8 + MD + 8},
        {TT_BINARY | TT_REDUCTION, QUERY_ALGORITHM, 4},
        {UINT64_MAX, QUERY_ALGORITHM, 8},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (places[i].query == query && places[i].components & component_of_kind(snapshot->kind))
            return require(snapshot, QUERY_OPERATION, 0) + places[i].offset;
    return 0;
}

static void read_or_fail(struct snapshot *snapshot, uint64_t address, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    snapshot->failed |= !read_snapshot(address, bytes, size, snapshot);
}

int64_t snapshot_integer(struct snapshot *snapshot, enum query query)
{
    const bool wide = query == QUERY_LOCAL_SIZE || query == QUERY_GROUP_SIZE;
    uint64_t value = 0;

    if (snapshot->library->version.major == 2)
        read_or_fail(snapshot, legacy_address(snapshot, query), &value, wide ? 8 : 4);
    else
        value = require(snapshot, query, 0);
    return wide ? (int64_t)value : (int32_t)value;
}

float snapshot_real(struct snapshot *snapshot, enum query query)
{
    return real_from_bits(snapshot_integer(snapshot, query));
}

void snapshot_spatial(struct snapshot *snapshot, enum query query, int64_t values[MAX_SPATIAL])
{
    read_or_fail(snapshot,
                 snapshot->library->version.major == 2 ? legacy_address(snapshot, query)
                                                       : require(snapshot, query, 0),
                 values, MAX_SPATIAL * sizeof *values);
}
