#include "runtimes/onednn/ukernels.h"

#include "decode/shortfall.h"
#include "runtimes/onednn/info.h"
#include "runtimes/onednn/printout.h"
#include "runtimes/onednn/snapshot.h"
#include "runtimes/onednn/trial.h"

#include <inttypes.h>

#define MAX_FORWARDINGS 4
#define FLOAT_ONE 0x3f800000
#define NO_TRANSPOSE 1

/* The arguments of dnnl_brgemm_create, then the fields that it has besides. */
enum { M = 1, N, K, BATCH, LDA, LDB, LDC, A_TYPE, B_TYPE, C_TYPE, LDD, D_TYPE, BETA };

/* Likewise of dnnl_transform_create. */
enum { ROWS = 1, COLUMNS, PACKING, IN_LD, OUT_LD, IN_TYPE, OUT_TYPE, ROW_STRIDE, COLUMN_STRIDE };

/* The functions of the API only check their arguments, and jump on to the one that does the work.
 * That may in turn jump to `sibling`, whose exits then serve for both. Gives its address, or 0. */
static uint64_t plan_worker(struct library *library, uint64_t address, uint16_t function,
                            uint64_t sibling, struct plan *plan)
{
    for (int i = 0; address && i < MAX_FORWARDINGS; i++) {
        g_auto(FunctionSites) sites = {0};
        if (!function_sites_find(library->file, address, 0, RESULT_NEEDED, &sites) ||
            (sites.tail_calls && sites.tail_exits->len != 1))
            return 0;
        const uint64_t next = sites.tail_calls
                                  ? g_array_index(sites.tail_exits, struct exit_site, 0).callee
                                  : sibling;
        if (!sites.tail_calls || (sibling && next == sibling))
            return plan_add_sites(plan, &sites, function, NULL) ? address : 0;
        address = next;
    }
    return 0;
}

void ukernels_plan(struct library *library, const struct tt_filter *filter, struct plan *plan)
{
    static const char *const names[] = {"dnnl_brgemm_execute", "dnnl_brgemm_execute_postops",
                                        "dnnl_transform_execute"};
    struct shortfall unprobed = {0};
    uint64_t previous = 0;

    if (!filter_admits(filter, TT_KIND_EXEC, TT_UKERNEL))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const uint64_t address = library_function(library, names[i]);
        previous = plan_worker(library, address, ONEDNN_BRGEMM + i, previous, plan);
        if (address && !previous)
            shortfall_add(&unprobed, names[i]);
    }
    shortfall_report(&unprobed, library->file, UNKNOWN_EXITS);
}

static bool lies_in_copy(const struct ukernel_layout *layout, int first, int last)
{
    for (int i = first; i <= last; i++)
        if (layout->at[i] < 0 || layout->at[i] + sizeof(int64_t) > ONEDNN_UKERNEL_BYTES)
            return false;
    return true;
}

/* Each argument gets a value of its own. Those of D start as those of C. */
static bool learn_brgemm(struct ukernel_layout *layout, const struct library *library)
{
    struct trial made = {{GIVEN, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110},
                         .gives_status = true,
                         .skips_setup = true};
    struct trial added = {{GIVEN, true}, .gives_status = true};

    if (!trial_run(library, library_function(library, "dnnl_brgemm_create"), &made) ||
        !trial_run(library, library_function(library, "dnnl_brgemm_set_add_C"), &added))
        return false;
    for (int i = M; i <= C_TYPE; i++)
        layout->at[i] = trial_find(made.made, made.arguments[i], sizeof(uint32_t), 0);
    layout->at[LDD] = trial_find(made.made, made.arguments[LDC], sizeof(uint32_t), 1);
    layout->at[D_TYPE] = trial_find(made.made, made.arguments[C_TYPE], sizeof(uint32_t), 1);
    layout->at[BETA] = trial_find(added.given, FLOAT_ONE, sizeof(uint32_t), 0);
    return lies_in_copy(layout, M, BETA);
}

/* Without a transpose, the strides are the leading dimension and 1. */
static bool learn_transform(struct ukernel_layout *layout, const struct library *library)
{
    struct trial made = {
        {GIVEN, 101, 102, NO_TRANSPOSE, 104, 48, 106, 107}, true, .skips_setup = true};

    if (!trial_run(library, library_function(library, "dnnl_transform_create"), &made))
        return false;
    for (int i = ROWS; i <= OUT_TYPE; i++)
        layout->at[i] =
            i == PACKING ? 0 : trial_find(made.made, made.arguments[i], sizeof(uint32_t), 0);
    layout->at[ROW_STRIDE] = trial_find(made.made, made.arguments[IN_LD], sizeof(uint32_t), 1);
    layout->at[COLUMN_STRIDE] = layout->at[ROW_STRIDE] + (int)sizeof(int64_t);
    return lies_in_copy(layout, ROWS, COLUMN_STRIDE) && made.made[layout->at[COLUMN_STRIDE]] == 1;
}

/* Data types and beta have 4 bytes, and are narrowed where they are used. */
static void read_fields(const struct ukernel_layout *layout, const uint8_t *object,
                        int64_t fields[UKERNEL_FIELDS])
{
    for (int i = 0; i < UKERNEL_FIELDS; i++)
        memcpy(&fields[i], object + layout->at[i], sizeof *fields);
}

static void add_matrix(struct arguments *arguments, int number, uint32_t data_type, int64_t rows,
                       int64_t columns, int64_t row_stride, int64_t column_stride)
{
    arguments->each[arguments->count++] =
        (struct argument){number, .md = {2, .is = {{rows, columns},
                                                   data_type,
                                                   {rows, columns},
                                                   .format_kind = FORMAT_BLOCKED,
                                                   .strides = {row_stride, column_stride}}}};
}

static void append_descriptors(GString *info, struct library *library,
                               const struct arguments *arguments)
{
    for (unsigned i = 0; i < arguments->count; i++) {
        const int number = arguments->each[i].number;
        g_string_append(info, i ? " " : "");
        md_append(info, library,
                  number == ARG_SRC   ? "src"
                  : number == ARG_DST ? "dst"
                                      : "wei",
                  &arguments->each[i].md);
    }
}

static void describe_brgemm(GString *info, struct library *library, const int64_t *is,
                            bool has_post_ops, struct arguments *arguments)
{
    add_matrix(arguments, ARG_SRC, is[A_TYPE], is[M], is[K], is[LDA], 1);
    add_matrix(arguments, ARG_WEIGHTS, is[B_TYPE], is[K], is[N], is[LDB], 1);
    add_matrix(arguments, ARG_DST, is[D_TYPE], is[M], is[N], is[LDD], 1);
    append_descriptors(g_string_append(info, "cpu,brgemm,,undef,"), library, arguments);
    g_string_append_printf(info, ",%s,bs:%" PRId64 " beta:%g,", has_post_ops ? LEFT_OUT : "",
                           is[BATCH], real_from_bits(is[BETA]));
    md_append_dims(info, &arguments->each[0].md);
    md_append_dims(g_string_append_c(info, ':'), &arguments->each[1].md);
}

static void describe_transform(GString *info, struct library *library, const int64_t *is,
                               struct arguments *arguments)
{
    add_matrix(arguments, ARG_SRC, is[IN_TYPE], is[ROWS], is[COLUMNS], is[ROW_STRIDE],
               is[COLUMN_STRIDE]);
    add_matrix(arguments, ARG_DST, is[OUT_TYPE], is[ROWS], is[COLUMNS], is[OUT_LD], 1);
    append_descriptors(g_string_append(info, "cpu,transform,pack_B,undef,"), library, arguments);
    md_append_dims(g_string_append(info, ",,,"), &arguments->each[0].md);
}

void ukernel_decode(struct ukernels *ukernels, struct library *library, uint16_t function,
                    const uint8_t *object, struct event *event)
{
    const bool is_transform = function == ONEDNN_TRANSFORM;
    struct ukernel_layout *layout = is_transform ? &ukernels->transform : &ukernels->brgemm;
    g_autoptr(GString) info = g_string_new(NULL);
    struct arguments arguments;
    int64_t fields[UKERNEL_FIELDS];

    event->kind = TT_KIND_EXEC;
    event->components = TT_UKERNEL;
    event->name = is_transform ? "transform" : "brgemm";
    if (!layout->is_tried &&
        !(layout->is_learnt = (is_transform ? learn_transform : learn_brgemm)(layout, library)))
        notice("%s: oneDNN's %s is shown without tensors: its layout cannot be learnt",
               library->file->path, event->name);
    layout->is_tried = true;
    if (!layout->is_learnt)
        return;
    read_fields(layout, object, fields);
    arguments.count = 0;
    arguments.whole = false;
    if (is_transform)
        describe_transform(info, library, fields, &arguments);
    else
        describe_brgemm(info, library, fields, function == ONEDNN_BRGEMM_POST_OPS, &arguments);
    info_apply(library, info->str, info->len, &arguments, event);
    arguments_describe(library, &arguments, event);

    const double flops =
        2.0 * (double)fields[BATCH] * (double)fields[M] * (double)fields[N] * (double)fields[K];
    if (!is_transform && flops > 0 && flops < 0x1p62)
        event_add_int(event, FLOPS_KEY, (int64_t)flops);
}
