/* Files built with tensortrace.h. Events leave through the `records` probe; the selection reaches
 * the target through gates, the semaphores of probes that never run. */
#include "probes/probes.h"
#include "arch/byte_patterns.h"
#include "decode/packet.h"
#include "decode/runtime.h"
#include "kernel/features.h"
#include "target/notes.h"
#include "target/symbols.h"

#include "probes/probes.skel.h"

#include <string.h>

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

static void find_bridge(struct source *source)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        const char *name = (*runtime)->bridge ? (*runtime)->bridge->polls_symbol : NULL;
        g_autoptr(Symbols) found =
            name ? symbols_find(source->file, SYMBOLS_EXPORTED, (const char *[]){name, NULL})
                 : NULL;
        const struct symbol *polls = found ? symbols_get(found, name) : NULL;
        if (polls) {
            source->bridged = *runtime;
            source->polls_address = polls->address;
        }
    }
}

static enum thread_state offered_thread_state(const struct elf_file *file)
{
    g_autoptr(Symbols) exported =
        symbols_find(file, SYMBOLS_EXPORTED, (const char *const[]){"tt_v1_thread", NULL});

    if (!symbols_get(exported, "tt_v1_thread"))
        return 0;
    if (elf_segment_of_type(file, PT_INTERP))
        return STATE_IN_EXECUTABLE;
    return symbols_get(exported, "tt_v1_threads") ? STATE_TABLE : STATE_THREAD_LOCAL;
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
    /* A breakpoint in the middle of an instruction would corrupt the target. */
    if (!code_has_nops(source->file, probes->records.address, 1) ||
        !code_has_nops(source->file, probes->gates.address, TT_GATE_COUNT))
        return fail(error, "its tensortrace notes do not match its code; rebuild it");
    source->summary = g_strdup(summary->str);
    source->version = g_strdup_printf("wire %u", probes->newest_wire);
    source->kinds = TARGET_KINDS;
    find_bridge(source);
    source->thread_state = offered_thread_state(source->file);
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

/* Has the header report its spans as they begin, which is needed to nest them with spans that it
 * cannot see. */
static bool plan_announcements(struct source *source, bool always, GError **error)
{
    const enum site_group group = always ? SITES_ALWAYS : SITES_BESIDE_ADAPTERS;

    return open_gate(source, group, TT_GATE_ANNOUNCE, error) &&
           open_gate(source, group, TT_GATE_UNBATCH, error) &&
           (always || open_gate(source, SITES_BESIDE_PROBES, TT_GATE_ANNOUNCE, error)) &&
           (!source->thread_state ||
            open_gate(source, SITES_BESIDE_OTHER_HEADER, TT_GATE_UNBATCH, error));
}

/* A runtime's bridge keeps batching rather than announce its spans; the merger nests them. */
static bool plan_nesting(struct source *source, const struct selection *selection, GError **error)
{
    if (!source->bridged)
        return plan_announcements(source, selection->unfinished, error);
    return selection_levels(selection, source->bridged->name) == 1 ||
           open_gate(source, SITES_ALWAYS, TT_GATE_INNER, error);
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

/* A probe is a short nop, which every kernel can trap, then a long one, which newer kernels turn
 * into a faster system call. */
static uint64_t cheapest_site(const struct elf_file *file, uint64_t address)
{
    return address + (feature_uprobe_syscall() && code_has_long_nop(file, address + 1));
}

/* lld's ThinLTO keeps a copy of the probe for each source file, and calls any one of them. */
static bool plan_records(struct source *source, GError **error)
{
    g_autoptr(GArray) found = usdt_probes(source->file, "tensortrace");
    const uint16_t origin = source->bridged ? PACKET_SWEPT : PACKET_PLAIN;

    for (unsigned i = 0; i < found->len; i++) {
        const struct usdt_probe *probe = &g_array_index(found, struct usdt_probe, i);
        if (strcmp(probe->name, "records") == 0 && code_has_nops(source->file, probe->address, 1) &&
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
    .looks_for = "the probes of tensortrace.h",
    .probes = {.program = {"probes", probes_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .free_state = g_free},
    .receive = receive,
    .reads_header = true,
};
