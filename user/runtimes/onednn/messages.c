#include "runtimes/onednn/messages.h"

#include "runtimes/onednn/printout.h"
#include "runtimes/onednn/snapshot.h"

#include <string.h>

#define INFO_REACH 2048 /* from an impl's kind to its info string, at most */
#define INFO_VALUE 1    /* the first value is the end of the type, as ":dispatch" */
/* A real one may be so low that what was not copied would be read from the file. */
#define STAND_IN_IMPL (FAKE_DESCRIPTOR + (1 << 20))
#define IMPLIED_KINDS (KIND_BIT(TT_KIND_ERROR) | KIND_BIT(TT_KIND_WARN))

G_STATIC_ASSERT(ONEDNN_CALLER_REGISTERS == SAVED_REGISTER_COUNT);

/* The flags of oneDNN's verbose_t. */
static const struct {
    uint32_t flag, kind;
    int since_minor;
} flags[] = {
    {1 << 2, TT_KIND_ERROR, 2},    {1 << 3, TT_KIND_CREATE_CHECK, 2},
    {1 << 4, TT_KIND_DISPATCH, 2}, {1 << 6, TT_KIND_EXEC_CHECK, 2},
    {1 << 9, TT_KIND_WARN, 7},
};

uint64_t messages_kinds(const struct library *library)
{
    uint64_t kinds = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (library->version.major == 3 && library->version.minor >= flags[i].since_minor)
            kinds |= KIND_BIT(flags[i].kind);
    return kinds;
}

static int kind_of_flag(uint64_t flag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flags[i].flag == flag)
            return (int)flags[i].kind;
    return -1;
}

/* get_verbose(flag, every component) is known by its arguments, and by the message after it. */
static enum call_choice look_for_get_verbose(struct path *path, struct path_call *call,
                                             void *context)
{
    struct library *library = context;
    const uint64_t flag = path_argument(path, 0).value;
    struct printout printout;

    if (!call->callee || kind_of_flag(flag) < 0 || path_argument(path, 1).value != UINT32_MAX)
        return CALL_ENTER;
    if (!printout_find(library, (struct exploration){call->return_address, .result = flag},
                       &printout))
        return CALL_END_PATH;
    g_free(printout.format);
    library->get_verbose = call->callee;
    return CALL_END_ALL;
}

/* It has no symbol in a stripped library, but these call it when all their arguments are null. */
static bool find_get_verbose(struct library *library)
{
    static const char *const checkers[] = {"dnnl_matmul_primitive_desc_create",
                                           "dnnl_convolution_forward_primitive_desc_create",
                                           "dnnl_eltwise_forward_primitive_desc_create"};
    static const uint64_t nulls[16];

    for (size_t i = 0; i < G_N_ELEMENTS(checkers) && !library->get_verbose; i++)
        explore(library->evaluator,
                &(struct exploration){library_function(library, checkers[i]), nulls,
                                      G_N_ELEMENTS(nulls), .at_call = look_for_get_verbose,
                                      .context = library});
    return library->get_verbose;
}

void messages_plan(struct library *library, const struct selection *selection, struct plan *plan)
{
    const uint64_t kinds = selection->filter.kinds & messages_kinds(library);
    g_autofree struct symbol *symbol = g_malloc0(sizeof *symbol + 1);

    if (!(kinds & (~IMPLIED_KINDS | selection->named_kinds)) ||
        !(selection->filter.components & ~selection->filter.excluded & ONEDNN_COMPONENTS))
        return;
    library->layout.message_flags = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        library->layout.message_flags |= kinds & KIND_BIT(flags[i].kind) ? flags[i].flag : 0;
    symbol->address = find_get_verbose(library) ? library->get_verbose : 0;
    if (!symbol->address || !plan_add_point(plan, SITES_ALWAYS, symbol, ONEDNN_MESSAGE, NULL))
        notice("%s: oneDNN's failures come without its messages: cannot find the code that prints "
               "them",
               library->file->path);
}

static bool read_stack(uint64_t address, void *bytes, size_t size, void *context)
{
    const struct onednn_message *message = context;
    const uint64_t offset = address - message->stack_pointer;

    return offset <= sizeof message->stack - size &&
           memcpy(bytes, (const char *)message->stack + offset, size);
}

/* The impl whose info string the message begins with, if it does. */
static const struct onednn_suspect *find_impl(const struct library *library,
                                              const struct onednn_message *message,
                                              const struct printout *printout)
{
    g_auto(GStrv) fields = g_strsplit(printout->format, ",", 5);
    const struct path_value *info = &printout->values[INFO_VALUE];

    if (g_strv_length(fields) < 5 || strcmp(fields[3], "%s") != 0 || info->is_known)
        return NULL;
    for (size_t i = 0; i < ONEDNN_MAX_SUSPECTS && message->suspects[i].address; i++) {
        const uint64_t offset = info->origin - message->suspects[i].address;
        if (!offset || offset - library->layout.impl_kind < INFO_REACH)
            return &message->suspects[i];
    }
    return NULL;
}

/* Names the impl in the event, and gives its info string, which lacks the problem. A name that is
 * not constant comes from fields that are not yet set, so the class stands for it. */
static char *describe_impl(struct library *library, const struct onednn_suspect *impl,
                           uint64_t load_address, struct event *event)
{
    struct snapshot snapshot = {library, .load_address = load_address, .impl = STAND_IN_IMPL,
                                .impl_bytes = (const char *)&impl->vtable,
                                .impl_size = sizeof impl->vtable};
    const char *engine = snapshot_engine(&snapshot);
    g_autofree char *name = engine ? snapshot_implementation(&snapshot) : NULL;
    g_autofree char *class = engine && !name ? snapshot_class(&snapshot) : NULL;
    const char *shown = name ? name : class;

    if (!engine)
        return NULL;
    event->engine = engine;
    event->components = onednn_components(&library->layout, impl->kind);
    if (shown)
        event_add_text(event, IMPL_KEY, event_keep(event, shown, strlen(shown)));
    return g_strjoin(",", engine, library_name(library, NAME_KIND, impl->kind),
                     shown ? shown : LEFT_OUT, LEFT_OUT, LEFT_OUT, LEFT_OUT, LEFT_OUT, LEFT_OUT,
                     NULL);
}

/* oneDNN's word for the component is free text, such as brgemm_matmul. The longest name in it wins,
 * since deconvolution holds convolution. */
static uint64_t components_of(const char *api, const char *word)
{
    uint64_t found = 0;
    size_t longest = 0;

    if (strcmp(api, "graph") == 0 || strcmp(api, "ukernel") == 0)
        return component_by_name(api);
    for (unsigned bit = 1; UINT64_C(1) << bit & PRIMITIVE_COMPONENTS; bit++) {
        const char *name = component_bit_name(bit);
        if (strlen(name) > longest && strstr(word, name)) {
            found = UINT64_C(1) << bit;
            longest = strlen(name);
        }
    }
    return TT_PRIMITIVE | found;
}

/* API,TYPE,COMPONENT,[INFO,]TEXT,FILE:LINE */
static void apply_line(const char *line, const char *info, struct event *event)
{
    g_auto(GStrv) fields = g_strsplit(line, ",", 4);
    const char *text = g_strv_length(fields) == 4 ? fields[3] : "";
    const char *source = strrchr(text, ',');

    if (!source)
        return;
    if (info && g_str_has_prefix(text, info) && text + strlen(info) < source)
        text += strlen(info) + 1;
    if (!info)
        event->components = components_of(fields[0], fields[2]);
    event->name = event_keep(event, text, source - text);
    event_add_text(event, SOURCE_KEY, event_keep(event, source + 1, strlen(source + 1)));
    event_add_text(event, MESSAGE_KEY, event_keep(event, line, strlen(line)))->lengthy = true;
}

void message_decode(struct library *library, const struct onednn_message *message,
                    struct event *event)
{
    const uint64_t load_address = onednn_load_address(message->probe_address, library->get_verbose);
    const struct exploration from = {.start = message->stack[0],
                                     .load_address = load_address,
                                     .result = message->flag,
                                     .saved_registers = message->registers,
                                     .stack_pointer = message->stack_pointer + sizeof(uint64_t),
                                     .read = read_stack,
                                     .context = (void *)message};
    struct printout printout;

    event->kind = kind_of_flag(message->flag) < 0 ? TT_KIND_ERROR : kind_of_flag(message->flag);
    event->components = TT_PRIMITIVE;
    event->name = "a message whose text cannot be recovered";
    if (!printout_find(library, from, &printout))
        return;
    const struct onednn_suspect *impl = find_impl(library, message, &printout);
    g_autofree char *info = impl ? describe_impl(library, impl, load_address, event) : NULL;
    g_autofree char *line = printout_format(
        library, &printout, load_address, (const char *[MAX_PRINTED_VALUES]){[INFO_VALUE] = info});
    apply_line(line, info, event);
    g_free(printout.format);
}
