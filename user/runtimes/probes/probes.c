/* Files built with tensortrace.h. Events leave through the `records` probe; the selection reaches
 * the target through gates, the semaphores of probes that never run. */
#include "probes.h"
#include "probe/features.h"
#include "runtimes/probes/packet.h"
#include "runtimes/runtime.h"
#include "runtimes/torch/bridge.h"
#include "target/notes.h"

#include "probes.skel.h"

#include <string.h>

#define NOP 0x90
#define MAX_RUNTIME_NAMES 256

struct probes {
    struct usdt_probe records, gates;
    uint32_t newest_wire;
};

static void note_runtime(uint32_t wire_version, const char *body, size_t size, void *context)
{
    struct source *source = context;
    struct probes *probes = source->state;
    g_autofree char *name = g_strndup(body, size);

    probes->newest_wire = MAX(probes->newest_wire, wire_version);
    if (source->names->len < MAX_RUNTIME_NAMES &&
        !g_ptr_array_find_with_equal_func(source->names, name, g_str_equal, NULL))
        g_ptr_array_add(source->names, g_steal_pointer(&name));
}

/* A breakpoint in the middle of an instruction would corrupt the target. */
static bool has_nops(const struct elf_file *file, uint64_t address, size_t count)
{
    uint8_t code[TT_GATE_COUNT];

    if (!address || !elf_read(file, address, code, count))
        return false;
    while (count && code[count - 1] == NOP)
        count--;
    return count == 0;
}

static bool recognise(struct source *source, GError **error)
{
    g_autoptr(GArray) found = usdt_probes(source->file, "tensortrace");
    g_autoptr(GString) summary = g_string_new("probes");

    if (!found->len)
        return false;
    struct probes *probes = source->state = g_new0(struct probes, 1);
    notes_visit(source->file, ".note.tensortrace", "tensortrace", note_runtime, source);
    if (probes->newest_wire > TT_WIRE_VERSION)
        return fail(error,
                    "built with a newer tensortrace.h (wire version %u) than this tracer reads "
                    "(%u); upgrade tensortrace",
                    probes->newest_wire, TT_WIRE_VERSION);
    for (unsigned i = 0; i < found->len; i++) {
        const struct usdt_probe *probe = &g_array_index(found, struct usdt_probe, i);
        g_string_append_printf(summary, " tensortrace:%s", probe->name);
        if (strcmp(probe->name, "records") == 0)
            probes->records = *probe;
        else if (strcmp(probe->name, "gates") == 0)
            probes->gates = *probe;
    }
    if (!has_nops(source->file, probes->records.address, 1) ||
        !has_nops(source->file, probes->gates.address, TT_GATE_COUNT))
        return fail(error, "its tensortrace notes do not match its code; rebuild it");
    source->summary = g_strdup(summary->str);
    source->version = g_strdup_printf("wire %u", probes->newest_wire);
    source->kinds = TARGET_KINDS;
    return true;
}

static bool open_gate(struct source *source, enum site_group group, unsigned gate, GError **error)
{
    const struct probes *probes = source->state;

    return plan_add(&source->plan, group, probes->gates.address + gate,
                    probes->records.semaphore + sizeof(uint16_t) * gate, (union cookie){0}, error);
}

static bool open_gates(struct source *source, unsigned first, uint64_t bits, GError **error)
{
    for (; bits; bits &= bits - 1)
        if (!open_gate(source, SITES_ALWAYS, first + __builtin_ctzll(bits), error))
            return false;
    return true;
}

static bool open_components(struct source *source, unsigned any, unsigned first, uint64_t bits,
                            GError **error)
{
    return bits == ALL_COMPONENTS ? open_gate(source, SITES_ALWAYS, any, error)
                                  : open_gates(source, first, bits, error);
}

/* To nest with spans that the header cannot see, its own must be known as they begin. */
static bool plan_announcements(struct source *source, bool always, GError **error)
{
    const enum site_group group = always ? SITES_ALWAYS : SITES_BESIDE_ADAPTERS;

    return open_gate(source, group, TT_GATE_ANNOUNCE, error) &&
           open_gate(source, group, TT_GATE_UNBATCH, error) &&
           (always || open_gate(source, SITES_BESIDE_PROBES, TT_GATE_ANNOUNCE, error));
}

/* PyTorch's bridge goes on batching, and the merger nests its spans. */
static bool plan_nesting(struct source *source, const struct selection *selection, GError **error)
{
    if (!torch_is_bridge(source))
        return plan_announcements(source, selection->unfinished, error);
    return !torch_shows_inner(selection) || open_gate(source, SITES_ALWAYS, TT_GATE_INNER, error);
}

static bool plan_values(struct source *source, const struct selection *selection, GError **error)
{
    const struct tt_filter *filter = &selection->filter;
    const int64_t var = selection->watched_var;

    if ((filter->find ||
         (filter->value_limit && filter->value_kinds & ~KIND_BIT(TT_KIND_TENSOR))) &&
        !open_gate(source, SITES_ALWAYS, TT_GATE_VALUES, error))
        return false;
    return var == NO_VAR || !filter_admits(filter, TT_KIND_VAR, TT_VM) ||
           open_gate(source, SITES_ALWAYS,
                     var == EVERY_VAR ? TT_GATE_ANY_VAR : TT_GATE_VARS + var % 32, error);
}

static bool plan_gates(struct source *source, const struct selection *selection, GError **error)
{
    const struct tt_filter *filter = &selection->filter;
    const uint64_t messages = filter->components & ~filter->excluded;
    const uint64_t operations =
        filter->components == ALL_COMPONENTS ? filter->matched & ~filter->excluded : messages;
    const uint64_t levels = (UINT64_C(2) << MIN(filter->debug_level, TT_GATE_TOP_DEBUG_LEVEL)) - 2;
    const uint64_t kinds = filter->kinds & ~(selection->var_forms ? 0 : KIND_BIT(TT_KIND_VAR));

    return plan_nesting(source, selection, error) && plan_values(source, selection, error) &&
           open_components(source, TT_GATE_ANY_OPERATION, TT_GATE_OPERATIONS, operations, error) &&
           open_components(source, TT_GATE_ANY_MESSAGE, TT_GATE_MESSAGES, messages, error) &&
           open_gates(source, TT_GATE_DEBUG_LEVELS, levels, error) &&
           open_gates(source, TT_GATE_KINDS, kinds & TARGET_KINDS, error);
}

/* A probe is a short nop, which every kernel accepts, and then a long one. */
static uint64_t cheapest_site(const struct elf_file *file, uint64_t address)
{
    static const uint8_t long_nop[] = {0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0};
    uint8_t code[sizeof long_nop];

    return address + (feature_uprobe_syscall() && elf_read(file, address + 1, code, sizeof code) &&
                      memcmp(code, long_nop, sizeof code) == 0);
}

/* lld's ThinLTO keeps a copy of the probe for each source file, and calls any one of them. */
static bool plan_records(struct source *source, GError **error)
{
    g_autoptr(GArray) found = usdt_probes(source->file, "tensortrace");
    const uint16_t origin = torch_is_bridge(source) ? PACKET_SWEPT : PACKET_PLAIN;

    for (unsigned i = 0; i < found->len; i++) {
        const struct usdt_probe *probe = &g_array_index(found, struct usdt_probe, i);
        if (strcmp(probe->name, "records") == 0 && has_nops(source->file, probe->address, 1) &&
            !plan_add(&source->plan, SITES_ALWAYS, cheapest_site(source->file, probe->address),
                      probe->semaphore, (union cookie){.function = origin, .trap = TRAP_SELF_TIMED},
                      error))
            return false;
    }
    return true;
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    /* Even a file with nothing selected needs `records`: it may flush another file's batch. That
     * probe goes last, since its semaphore is what the target tests first. */
    return (!source_is_selected(source, selection) || plan_gates(source, selection, error)) &&
           plan_records(source, error);
}

static void receive(G_GNUC_UNUSED struct source *source, const struct envelope *envelope,
                    const void *payload, struct timeline *timeline)
{
    packet_receive(envelope, payload, timeline, NULL);
}

const struct runtime probes_runtime = {
    .name = "probes",
    .role = ROLE_PROBES,
    .looks_for = "the probes of tensortrace.h",
    .bytecode = probes_bpf__elf_bytes,
    .recognise = recognise,
    .plan = plan,
    .receive = receive,
    .free_state = g_free,
};
