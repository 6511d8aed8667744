/* torch.distributed's gloo process groups. Their functions are exported, and run whether or not
 * PyTorch's flight recorder is on. */
#include "runtimes/c10d/decode.h"
#include "runtimes/c10d/groups.h"
#include "runtimes/c10d/layout.h"
#include "runtimes/torch/layout.h"
#include "runtimes/torch/signature.h"

#include "c10d/c10d.skel.h"

#include <string.h>

#define ENQUEUE GLOO_GROUP "7enqueueE"
#define ASYNC_WORK_CONSTRUCTOR GLOO_GROUP "9AsyncWorkC2E"

#define RECORDER_HOOK "_ZN4c10d18FlightRecorderHook"
#define RECORD_ENTRY "_ZN4c10d14FlightRecorderIN3c105EventEE22recordWithResetEnabledE"

struct probed {
    const char *prefix; /* NULL after the last */
    uint16_t function;
};

/* Completions come first, so that they are probed before anything is submitted. A collective's
 * waiters go on after finishWorkGloo() has begun, and before it calls finish(). */
static const struct probed gloo_functions[] = {
    {"_ZN4c10d4Work6finishE", C10D_FINISH},
    {"_ZN4c10d4Work14finishAndThrowE", C10D_FINISH},
    {GLOO_GROUP "9AsyncWork14finishWorkGlooEv", C10D_SUCCESS},
    {ENQUEUE, C10D_ENQUEUE},
    {GLOO_GROUP "8SendWorkC2E", C10D_TRANSFER},
    {GLOO_GROUP "8RecvWorkC2E", C10D_TRANSFER},
    {ASYNC_WORK_CONSTRUCTOR, C10D_COLLECTIVE},
    {GLOO_GROUP "4sendE", C10D_SEND},
    {GLOO_GROUP "4recvE", C10D_RECEIVE},
    {GLOO_GROUP "13recvAnysourceE", C10D_RECEIVE_ANY},
    {0},
};

static const struct probed hook_functions[] = {
    {RECORDER_HOOK "6onPostE", C10D_AFTER_HOOK},
    {RECORD_ENTRY, C10D_ENTRY},
    {RECORDER_HOOK "5onPreE", C10D_BEFORE_HOOK},
    {0},
};

static const struct frame_pattern patterns[] = {
    {FRAME_PEER_WAIT,
     "^c10d::(Work::wait|ProcessGroupGloo::(\\w+Work::wait|monitoredBarrier)|"
     "Reducer::finalize_backward)$",
     ""},
    {FRAME_POOL_THREAD, "^(c10d::ProcessGroupGloo::runLoop|gloo::transport::\\w+::Loop::run)$", ""},
    {0},
};

/* NULL unless there is exactly one, apart from the pieces that the compiler has split off. The
 * caller frees it. */
static struct symbol *only_function(const struct elf_file *file, const char *prefix)
{
    const enum symbol_scope scope =
        g_str_equal(prefix, RECORD_ENTRY) ? SYMBOLS_ALL : SYMBOLS_EXPORTED;
    g_autoptr(Symbols) found = symbols_find(file, scope, (const char *[]){prefix, NULL});
    const struct symbol *only = NULL;

    for (unsigned i = 0; i < found->all->len; i++) {
        const struct symbol *each = found->all->pdata[i];
        if (strchr(each->name, '.'))
            continue;
        if (only)
            return NULL;
        only = each;
    }
    return only ? g_memdup2(only, sizeof *only + strlen(only->name) + 1) : NULL;
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    g_autofree struct symbol *enqueue = only_function(source->file, ENQUEUE);

    if (!enqueue)
        return false;
    source->state = g_new0(struct tt_c10d_file, 1);
    source->summary = g_strdup("gloo's collectives");
    source->kinds = KIND_BIT(TT_KIND_EXEC);
    source->may_be_unused = true;
    return true;
}

/* Finds a run of parameters whose types start with those of `types`, a list split by semicolons.
 * Gives the argument number of its first, or 0 if there is no such run. `hidden` arguments, such as
 * `this`, come first. Each parameter is one argument, since objects are passed by address. */
static uint8_t word_of(const struct symbol *function, unsigned hidden, const char *types)
{
    g_auto(GStrv) parameters = function ? signature_parameters(function->name) : NULL;
    g_auto(GStrv) wanted = g_strsplit(types, ";", -1);

    for (unsigned i = 0; parameters && parameters[i] && hidden + i < UINT8_MAX; i++) {
        unsigned j = 0;
        while (wanted[j] && parameters[i + j] && g_str_has_prefix(parameters[i + j], wanted[j]))
            j++;
        if (!wanted[j])
            return hidden + i;
    }
    return 0;
}

static bool plan_functions(struct plan *plan, const struct probed *functions, GError **error)
{
    for (const struct probed *each = functions; each->prefix; each++) {
        g_autofree struct symbol *symbol = only_function(plan->file, each->prefix);
        if (!symbol)
            return fail(error, "it has no function %s...", each->prefix);
        if (!plan_add_point(plan, SITES_ALWAYS, symbol, each->function, error))
            return false;
    }
    return true;
}

static bool plan_gloo(struct plan *plan, struct tt_c10d_file *learnt, GError **error)
{
    g_autofree struct symbol *constructor = only_function(plan->file, ASYNC_WORK_CONSTRUCTOR);

    learnt->outputs_word = word_of(constructor, 1, "vector<vector<Tensor");
    learnt->title_word = word_of(constructor, 1, "char const*;optional<vector<Tensor");
    if (!learnt->outputs_word || !learnt->title_word)
        return fail(error, "the constructor of AsyncWork has unknown parameters");
    return group_layout_learn(plan->file, &learnt->group, error) &&
           torch_layout_learn(plan->file, optional_abi_in(constructor->name), &learnt->tensors,
                              error) &&
           plan_functions(plan, gloo_functions, error);
}

static void plan_hook(struct plan *plan, struct tt_c10d_file *learnt)
{
    g_autofree struct symbol *hook = only_function(plan->file, hook_functions[0].prefix);
    g_autofree struct symbol *record = hook ? only_function(plan->file, RECORD_ENTRY) : NULL;
    const uint8_t group_word = word_of(record, 2, "tuple<;unsigned long");

    learnt->entry_seq_word = group_word + 1;
    learnt->entry_name_word = word_of(record, 2, "basic_string<;vector<Tensor;vector<Tensor");
    if (hook &&
        !(group_word && learnt->entry_name_word && plan_functions(plan, hook_functions, NULL)))
        notice_once("%s: collectives have gloo's names and numbers, which may not be the flight "
                    "recorder's: cannot probe that",
                    plan->file->path);
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    if (!filter_admits(&selection->filter, TT_KIND_EXEC, TT_COLLECTIVE))
        return true;
    if (!plan_gloo(&source->plan, source->state, error))
        return false;
    plan_hook(&source->plan, source->state);
    return true;
}

static bool prepare(const struct source *source, struct map_entries *stored, GError **error)
{
    return map_entries_add(stored, "tt_c10d_files", source->id, source->state,
                           sizeof(struct tt_c10d_file), error);
}

const struct runtime c10d_runtime = {
    .name = "c10d",
    .probes = {.program = {"c10d", c10d_bpf__elf_bytes},
               .recognise = recognise,
               .plan = plan,
               .prepare = prepare,
               .free_state = g_free,
               .lasts_beside_samples = true},
    .decode = c10d_decode,
    .group_reader = &c10d_group_reader,
    .frames = &(const struct runtime_frames){.patterns = patterns},
};
