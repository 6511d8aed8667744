#include "runtimes/torch/bridge.h"

#include "runtimes/torch/components.h"
#include "runtimes/torch/flops.h"
#include "runtimes/torch/tensors.h"

#include <string.h>

#define MAX_NAMES 8192 /* that are remembered; PyTorch has about 2,000 */

/* Whether the bridge can take the adapter's place. It sends no contents, context or scopes, and
 * slows even the operations that are not selected. */
static bool replaces(const struct source *adapter, const struct selection *selection)
{
    const struct tt_filter *filter = &selection->filter;

    return !g_getenv("TENSORTRACE_NO_TORCH_BRIDGE") &&
           !(filter->kinds & (KIND_BIT(TT_KIND_MEMORY) | SCOPE_KINDS)) && !filter->python &&
           (adapter->kinds & TARGET_KINDS) == KIND_BIT(TT_KIND_EXEC) &&
           !selection_is_narrowed(selection) && !selection->unfinished && !selection->windowed &&
           !filter_wants_elements(filter, TT_KIND_EXEC);
}

struct meaning {
    uint64_t components;
    const struct flops_rule *flops_rule;
};

static struct meaning meaning_of(const char *name)
{
    static GHashTable *known;

    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    const struct meaning *found = g_hash_table_lookup(known, name);
    if (found)
        return *found;
    const struct meaning meaning = {torch_components(name, false), flops_rule_for(name)};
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

static void complete(struct event *event)
{
    if (event->kind != TT_KIND_EXEC || event->components & ~(TT_OTHER | TT_VIEW))
        return;
    const struct meaning meaning = meaning_of(event->name);
    const bool has_out = event_int(event, "has_out", 0);

    if (meaning.components != TT_OTHER)
        event->components = meaning.components;
    name_dtypes(event);
    event_remove_attribute(event, "has_out");
    event_remove_attribute(event, STATUS_KEY);
    for (unsigned i = 0; i < event->attribute_count; i++)
        event->attributes[i].lengthy |= strcmp(event->attributes[i].key, "overload") == 0;
    if (meaning.flops_rule)
        flops_add(meaning.flops_rule, has_out, event);
}

const struct bridge torch_bridge = {"PyTorch", "tensortrace_torch_looks", replaces, complete};
