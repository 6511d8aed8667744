#include "runtimes/onednn/quantization.h"

#include "runtimes/onednn/trial.h"

#include <inttypes.h>
#include <string.h>

#define MARKED_MASK 0x55
#define MAX_GROUPS 2
#define RUNTIME_FLOAT 0x7fc000d0
#define UNKNOWN (-1)

enum { ARG_MULTIPLE_SRC = 1024 };
enum { F16 = 1, F32 = 3, S32, S8 };
enum { MODE_STATIC = 1, MODE_DYNAMIC };
enum family { SCALES, ZERO_POINTS, FAMILIES };

/* The arguments of the setters, of which older ones take only the first few. */
enum parameter { OBJECT, ARG, MASK, GROUP_COUNT, GROUPS, DATA_TYPE, IS_ON_HOST, MODE, PARAMETERS };

static const struct {
    const char *label;
    uint32_t default_type, other_type;
    struct setter {
        const char *name;
        enum parameter last;
    } setters[5]; /* from the one with most parameters */
} families[] = {
    [SCALES] = {"scales",
                F32,
                F16,
                {{"scales_v3", MODE},
                 {"scales_v2", IS_ON_HOST},
                 {"scales", DATA_TYPE},
                 {"scales_mask", MASK}}},
    [ZERO_POINTS] = {"zero-points",
                     S32,
                     S8,
                     {{"zero_points_v2", IS_ON_HOST},
                      {"zero_points", DATA_TYPE},
                      {"zero_points_mask", MASK}}},
};

static const int operands[] = {ARG_SRC, ARG_WEIGHTS, ARG_DST};

/* Offsets in a node or in the attributes, by parameter; UNKNOWN for one that cannot be set. */
struct fields {
    int at[PARAMETERS];
    int is_set; /* outside a map */
};

struct quantization {
    bool is_located, has_fields;
    struct fields fields[FAMILIES][G_N_ELEMENTS(operands)]; /* a map needs only the first */
};

/* 0 if there is none. A program cannot have set a parameter that this one lacks. */
static uint64_t setter_of(const struct library *library, enum family family, enum parameter *last)
{
    uint64_t found = 0;

    for (const struct setter *each = families[family].setters; each->name && !found; each++) {
        g_autofree char *name = g_strconcat("dnnl_primitive_attr_set_", each->name, NULL);
        found = library_function(library, name);
        if (last)
            *last = each->last;
    }
    return found;
}

static struct trial plain_trial(enum family family, int operand)
{
    return (struct trial){{GIVEN, operand, MARKED_MASK, 0, NUMBERED, families[family].default_type,
                           false, MODE_STATIC},
                          .gives_status = true,
                          .marker = MARKED_MASK};
}

void quantization_learn(struct library *library)
{
    struct tt_onednn_layout *layout = &library->layout;

    if (library->quantization || !library->impl_attributes || library->version.major == 2)
        return;
    library->quantization = g_new0(struct quantization, 1);
    library->quantization->is_located = true;
    for (enum family family = 0; family < FAMILIES; family++) {
        struct trial trial = plain_trial(family, ARG_SRC);
        const uint64_t setter = setter_of(library, family, NULL);
        const bool is_stored = !setter || trial_run(library, setter, &trial);
        const bool is_map = trial.map_header && trial.made_size <= ONEDNN_MAX_NODE_BYTES;
        library->quantization->is_located &= is_stored && (is_map || !trial.made_size);
        if (is_stored && is_map) {
            layout->impl_maps[family] = library->impl_attributes + trial.map_header - GIVEN;
            layout->map_node_size = MAX(layout->map_node_size, trial.made_size);
        }
    }
}

const char *quantization_omission(const struct library *library)
{
    if (library->version.major == 2)
        return "the scales of binary primitives";
    return library->quantization && library->quantization->is_located
               ? NULL
               : "scales and zero points: their layout cannot be learnt";
}

/* The first byte that a change of one parameter alters, in the node or else in the attributes. */
static int first_change(const struct library *library, enum family family, struct trial before,
                        enum parameter parameter, uint64_t value)
{
    struct trial after = before;
    const bool is_map = library->layout.impl_maps[family];

    after.arguments[parameter] = value;
    if (!trial_run(library, setter_of(library, family, NULL), &before) ||
        !trial_run(library, setter_of(library, family, NULL), &after))
        return UNKNOWN;
    for (int i = is_map ? NODE_KEY_OFFSET : 0; i < TRIAL_BYTES; i++)
        if (is_map ? before.made[i] != after.made[i] : before.given[i] != after.given[i])
            return i;
    return UNKNOWN;
}

static struct fields learn_fields(const struct library *library, enum family family, int operand)
{
    const bool is_map = library->layout.impl_maps[family];
    const struct trial plain = plain_trial(family, operand);
    struct trial marked = plain, grouped = plain, scalar = plain;
    struct fields fields = {.is_set = UNKNOWN};

    memset(fields.at, UNKNOWN, sizeof fields.at);
    if (!trial_run(library, setter_of(library, family, NULL), &marked))
        return fields;
    fields.at[MASK] = trial_find(is_map ? marked.made : marked.given, MARKED_MASK, sizeof(int), 0);
    for (int i = 0; !is_map && i < TRIAL_BYTES && fields.is_set == UNKNOWN; i++)
        fields.is_set = marked.given[i] == true ? i : UNKNOWN;
    fields.at[DATA_TYPE] =
        first_change(library, family, plain, DATA_TYPE, families[family].other_type);
    fields.at[MODE] = first_change(library, family, plain, MODE, MODE_DYNAMIC);
    fields.at[GROUP_COUNT] = first_change(library, family, plain, GROUP_COUNT, MAX_GROUPS);
    grouped.arguments[GROUP_COUNT] = MAX_GROUPS;
    fields.at[GROUPS] = first_change(library, family, grouped, GROUPS, NUMBERED + sizeof(int64_t));

    /* A scalar has no mask to be recognised by, so its type serves. */
    scalar.arguments[MASK] = 0;
    scalar.marker = families[family].default_type;
    fields.at[IS_ON_HOST] =
        is_map ? first_change(library, family, scalar, IS_ON_HOST, true) : UNKNOWN;

    /* Rather no line than one that lacks a part. Outside a map, not every operand has them all. */
    enum parameter last = MASK;
    setter_of(library, family, &last);
    for (enum parameter each = MASK; is_map && each <= last; each++)
        if (fields.at[each] == UNKNOWN)
            fields.at[MASK] = UNKNOWN;
    return fields;
}

static const struct fields *fields_of(struct library *library, enum family family)
{
    struct quantization *quantization = library->quantization;

    for (enum family each = 0; each < FAMILIES && !quantization->has_fields; each++) {
        struct fields *fields = quantization->fields[each];
        if (library->layout.impl_maps[each])
            *fields = learn_fields(library, each, ARG_WEIGHTS);
        for (size_t i = 0; !library->layout.impl_maps[each] && i < G_N_ELEMENTS(operands); i++)
            fields[i] = learn_fields(library, each, operands[i]);
    }
    quantization->has_fields = true;
    return quantization->fields[family];
}

/* The bytes of one entry. */
struct entry {
    const char *bytes;
    size_t size;
};

static int64_t field(struct entry entry, int offset, size_t size, int64_t otherwise)
{
    int64_t value = 0;

    if (offset == UNKNOWN || offset + size > entry.size)
        return otherwise;
    memcpy(&value, entry.bytes + offset, size);
    return size == sizeof(int32_t) ? (int32_t)value : value;
}

static void append_operand(GString *out, struct snapshot *snapshot, int number)
{
    if (number & ARG_MULTIPLE_SRC)
        g_string_append_printf(out, "msrc%d", number & (ARG_MULTIPLE_SRC - 1));
    else if (number >= ARG_SRC && number <= ARG_SRC + 2)
        g_string_append_printf(out, "src%d", number - ARG_SRC);
    else if (number == ARG_DST || number == ARG_WEIGHTS)
        g_string_append(out, number == ARG_DST ? "dst" : "wei");
    else
        snapshot->failed = true;
}

/* wei:3:f16:32x1 */
static void append_entry(GString *out, struct snapshot *snapshot, enum family family, int number,
                         const struct fields *fields, struct entry entry)
{
    const int *at = fields->at;
    const int64_t mask = field(entry, at[MASK], sizeof(int), UNKNOWN);
    const int64_t type = field(entry, at[DATA_TYPE], sizeof(int), families[family].default_type);
    const int64_t groups = field(entry, at[GROUP_COUNT], sizeof(int), 0);
    const int64_t mode = field(entry, at[MODE], sizeof(int), MODE_STATIC);

    snapshot->failed |=
        mask < 0 || groups < 0 || groups > MAX_GROUPS || (groups && at[GROUPS] == UNKNOWN);
    g_string_append(out, out->len ? "+" : "");
    append_operand(out, snapshot, number);
    g_string_append_printf(out, ":%" PRId64 ":%s", mask,
                           library_name(snapshot->library, NAME_DATA_TYPE, type));
    for (int i = 0; i < groups && !snapshot->failed; i++)
        g_string_append_printf(
            out, "%c%" PRId64, i ? 'x' : ':',
            field(entry, at[GROUPS] + i * (int)sizeof(int64_t), sizeof(int64_t), 0));
    if (field(entry, at[IS_ON_HOST], sizeof(bool), false))
        g_string_append(out, ":host_scalar");
    if (mode != MODE_STATIC)
        g_string_append_printf(out, ":%s",
                               library_name(snapshot->library, NAME_QUANTIZATION, mode));
}

static int64_t key_of(const struct entry *node)
{
    return field(*node, NODE_KEY_OFFSET, sizeof(int), 0);
}

static int by_key(const void *left, const void *right)
{
    return (key_of(left) > key_of(right)) - (key_of(left) < key_of(right));
}

static void append_map(GString *out, struct snapshot *snapshot, enum family family)
{
    const struct tt_onednn_layout *layout = &snapshot->library->layout;
    const unsigned count = snapshot->node_counts[family];
    const unsigned first = family == SCALES ? 0 : snapshot->node_counts[SCALES];
    const char *size = snapshot_at(snapshot, snapshot->impl + layout->impl_maps[family] + MAP_SIZE,
                                   sizeof(uint64_t));
    struct entry nodes[ONEDNN_MAX_NODES];

    if (!size || field((struct entry){size, sizeof(uint64_t)}, 0, sizeof(uint64_t), 0) != count) {
        snapshot->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        nodes[i] = (struct entry){snapshot->post_ops_bytes + snapshot->post_ops_size +
                                      (first + i) * layout->map_node_size,
                                  layout->map_node_size};
    qsort(nodes, count, sizeof *nodes, by_key);
    for (unsigned i = 0; i < count; i++)
        append_entry(out, snapshot, family, (int)key_of(&nodes[i]),
                     fields_of(snapshot->library, family), nodes[i]);
}

static void append_fields(GString *out, struct snapshot *snapshot, enum family family,
                          uint64_t attributes)
{
    const struct fields *fields = fields_of(snapshot->library, family);
    const struct entry all = {snapshot_at(snapshot, attributes, TRIAL_BYTES), TRIAL_BYTES};

    for (size_t i = 0; all.bytes && i < G_N_ELEMENTS(operands); i++)
        if (field(all, fields[i].is_set, sizeof(bool), false))
            append_entry(out, snapshot, family, operands[i], &fields[i], all);
}

/* 2.x: getter(attributes, [operand,] &count, &mask, &values). `first` gets the bits of the first
 * value, or 0 if there are too many to lie in the object. */
static void get_legacy(struct snapshot *snapshot, const char *getter, struct evaluation call,
                       int32_t *mask, uint32_t *first)
{
    snapshot->failed |= !snapshot_call(snapshot, getter, &call);
    const void *value = snapshot_at(snapshot, call.scratch[2], sizeof *first);

    *mask = (int32_t)call.scratch[1];
    *first = 0;
    snapshot->failed |= !value && !*mask;
    if (value)
        memcpy(first, value, sizeof *first);
}

static void append_legacy(GString *out, struct snapshot *snapshot, uint64_t attributes)
{
    static const char *const names[] = {"src", "wei", "dst"};
    const char *separator = "attr-zero-points:";
    uint32_t first;
    int32_t mask;

    get_legacy(snapshot, "dnnl_primitive_attr_get_output_scales",
               (struct evaluation){.arguments = {attributes, SCRATCH(0), SCRATCH(1), SCRATCH(2)}},
               &mask, &first);
    if (first == RUNTIME_FLOAT)
        g_string_append_printf(out, "attr-oscale:%d:* ", mask);
    else if (mask)
        g_string_append_printf(out, "attr-oscale:%d ", mask);
    else if (real_from_bits(first) != 1)
        g_string_append_printf(out, "attr-oscale:0:%f ", real_from_bits(first));
    for (size_t i = 0; i < G_N_ELEMENTS(operands); i++) {
        get_legacy(snapshot, "dnnl_primitive_attr_get_zero_points",
                   (struct evaluation){
                       .arguments = {attributes, operands[i], SCRATCH(0), SCRATCH(1), SCRATCH(2)}},
                   &mask, &first);
        if (!mask && !first)
            continue;
        g_string_append_printf(out, "%s%s:%d", separator, names[i], mask);
        if ((int32_t)first == INT32_MIN)
            g_string_append(out, ":*");
        else if (!mask)
            g_string_append_printf(out, ":%d", (int32_t)first);
        separator = "+";
    }
    g_string_append(out, *separator == '+' ? " " : "");
}

void quantization_append(GString *out, struct snapshot *snapshot, uint64_t attributes)
{
    const struct library *library = snapshot->library;

    if (library->version.major == 2)
        append_legacy(out, snapshot, attributes);
    for (enum family family = 0; family < FAMILIES && !quantization_omission(library); family++) {
        g_autoptr(GString) entries = g_string_new(NULL);
        if (library->layout.impl_maps[family])
            append_map(entries, snapshot, family);
        else
            append_fields(entries, snapshot, family, attributes);
        if (entries->len)
            g_string_append_printf(out, "attr-%s:%s ", families[family].label, entries->str);
    }
}
