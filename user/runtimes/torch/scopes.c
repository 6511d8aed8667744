#include "runtimes/torch/scopes.h"

#include "torch/torch.h"

#include <string.h>

#define EVALUATE_FUNCTION \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0" \
    "_11InputBufferERKS2_INS0_10ReadyQueueEE"
#define NEXT_SEQUENCE_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"

static bool plan_runs(struct plan *plan)
{
    g_autofree struct symbol *symbol = symbol_find(plan->file, SYMBOLS_EXPORTED, EVALUATE_FUNCTION);

    return symbol && plan_add_span(plan, symbol, TORCH_NODE, RESULT_UNUSED, NULL);
}

static bool plan_makings(struct plan *plan)
{
    g_autofree struct symbol *symbol =
        symbol_find(plan->file, SYMBOLS_EXPORTED, NEXT_SEQUENCE_NUMBER);
    g_auto(FunctionSites) sites = {0};

    return symbol &&
           function_sites_find(plan->file, symbol->address, symbol->size, RESULT_NEEDED, &sites) &&
           !sites.tail_calls && plan_add_exits(plan, &sites, TORCH_NEW_NODE, NULL);
}

void torch_plan_autograd(struct source *source, const struct selection *selection)
{
    const struct tt_filter *filter = &selection->filter;

    if (!filter->python && !(filter->kinds & KIND_BIT(KIND_BACKWARD)))
        return;
    if (!plan_runs(&source->plan))
        notice_once("%s: autograd's nodes are not traced: cannot probe Engine::evaluate_function",
                    source->file->path);
    else if (filter->python && !plan_makings(&source->plan))
        notice_once("%s: backward has no lines or modules: cannot probe the numbering of nodes",
                    source->file->path);
}

static const char *without_prefix(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

/* The name that Python has for the node's class. */
static const char *name_of(const struct torch_node *node, struct event *event)
{
    if (*node->python_class)
        return event_keep_text(event, node->python_class, sizeof node->python_class);
    g_autofree char *mangled = g_strdup_printf("_Z%.*s", (int)sizeof node->type, node->type);
    g_autofree char *type = symbol_demangle(mangled);
    const char *name =
        type ? without_prefix(without_prefix(type, "torch::autograd::"), "generated::") : "Node";

    return event_keep(event, name, strlen(name));
}

bool torch_decode_scope(const struct envelope *envelope, const void *payload, struct event *event)
{
    const struct torch_node *node = payload;

    if (envelope->type == RECORD_BEGIN) {
        event->kind = KIND_RANGE;
        event->name = event_keep(event, payload, envelope->size);
    } else if (envelope->function == TORCH_NEW_NODE) {
        event->kind = KIND_NEW_NODE;
        event_add_int(event, SEQUENCE_KEY, (int64_t)envelope->call.result);
    } else if (envelope->function != TORCH_NODE) {
        return false;
    } else if (envelope->type == RECORD_OPEN) {
        event->kind = KIND_BACKWARD;
        event->name = name_of(node, event);
        event_add_int(event, SEQUENCE_KEY, (int64_t)node->number)->lengthy = true;
    }
    event->components = TT_GRAPH;
    return true;
}
