#include "runtimes/torch/bridge.h"

#include "base/clock.h"
#include "runtimes/torch/components.h"
#include "runtimes/torch/tensors.h"
#include "runtimes/torch/work.h"

#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define LOOKS "tensortrace_torch_looks"
#define PATIENCE_NS (2 * NS_PER_SECOND)
#define RETRY_US 2000
#define MAX_NAMES 8192 /* that are remembered; PyTorch has about 2,000 */

/* In the file; 0 if it has no such count. */
static uint64_t address_of_looks(const struct elf_file *file)
{
    g_autoptr(Symbols) symbols =
        symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){LOOKS, NULL});
    const struct symbol *looks = symbols_get(symbols, LOOKS);

    return looks ? looks->address : 0;
}

bool torch_is_bridge(const struct source *source)
{
    return source->runtime->role == ROLE_PROBES && address_of_looks(source->file);
}

bool torch_bridge_replaces(const struct source *adapter, const struct selection *selection)
{
    const struct tt_filter *filter = &selection->filter;

    return adapter->runtime == runtime_by_name("torch") &&
           !g_getenv("TENSORTRACE_NO_TORCH_BRIDGE") &&
           !(filter->kinds & KIND_BIT(TT_KIND_MEMORY)) &&
           adapter->kinds == KIND_BIT(TT_KIND_EXEC) && !selection_is_narrowed(selection) &&
           !selection->unfinished && !selection->windowed &&
           !filter_wants_elements(filter, TT_KIND_EXEC);
}

bool torch_shows_inner(const struct selection *selection)
{
    return selection_levels(selection, "torch") != 1;
}

/* What to add to an address of the file. */
static uint64_t load_bias(const struct elf_file *file, uint64_t code_start)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return code_start - (segment->p_vaddr & -(uint64_t)getpagesize());
    }
    return 0;
}

uint64_t torch_bridge_looks_address(const struct source *bridge, uint64_t code_start)
{
    return load_bias(bridge->file, code_start) + address_of_looks(bridge->file);
}

uint64_t torch_bridge_looks(pid_t pid, uint64_t address)
{
    uint64_t count = 0;

    process_vm_readv(pid, &(struct iovec){&count, sizeof count}, 1,
                     &(struct iovec){GSIZE_TO_POINTER(address), sizeof count}, 1, 0);
    return count;
}

/* The first look to end may have begun too early. */
bool torch_bridge_has_acted(uint64_t earlier_looks, uint64_t looks)
{
    return looks > earlier_looks && looks - earlier_looks >= 2;
}

enum bridge_state torch_bridge_await(pid_t pid, uint64_t looks_address)
{
    const uint64_t first = torch_bridge_looks(pid, looks_address);
    const uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;

    for (uint64_t count = first; count; count = torch_bridge_looks(pid, looks_address)) {
        if (torch_bridge_has_acted(first, count))
            return BRIDGE_READY;
        if (monotonic_ns() > deadline_ns)
            return BRIDGE_STUCK;
        g_usleep(RETRY_US);
    }
    return BRIDGE_GONE;
}

struct meaning {
    uint64_t components;
    const struct work_rule *work;
};

static struct meaning meaning_of(const char *name)
{
    static GHashTable *known;

    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    const struct meaning *found = g_hash_table_lookup(known, name);
    if (found)
        return *found;
    const struct meaning meaning = {torch_components(name, false), work_rule_for(name)};
    if (g_hash_table_size(known) < MAX_NAMES)
        g_hash_table_insert(known, g_strdup(name), g_memdup2(&meaning, sizeof meaning));
    return meaning;
}

/* For types that the header lacks, the bridge sends a character for each tensor: its ScalarType
 * added to '0'. */
static void name_dtypes(struct event *event)
{
    const char *types = event_text(event, "scalar_types");

    for (unsigned i = 0; types && types[i] && i < event->tensor_count; i++)
        event->tensors[i].dtype = torch_dtype_name(types[i] - '0');
    event_remove_attribute(event, "scalar_types");
}

void torch_complete_bridged(struct event *event)
{
    if (event->kind != TT_KIND_EXEC || event->components & ~(TT_OTHER | TT_VIEW))
        return;
    const struct meaning meaning = meaning_of(event->name);
    const bool has_out = event_int(event, "has_out", 0);

    if (meaning.components != TT_OTHER)
        event->components = meaning.components;
    name_dtypes(event);
    event_remove_attribute(event, "has_out");
    event_remove_attribute(event, "status");
    for (unsigned i = 0; i < event->attribute_count; i++)
        event->attributes[i].lengthy |= strcmp(event->attributes[i].key, "overload") == 0;
    if (meaning.work)
        work_add(meaning.work, has_out, event);
}
