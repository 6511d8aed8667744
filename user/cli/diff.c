/* `tensortrace diff`: compares the operations and steps of two captures. */
#include "analysis/gate.h"
#include "base/stream.h"
#include "capture/replay.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/units.h"
#include "cli/words.h"
#include "output/comparison_output.h"

#include <inttypes.h>
#include <math.h>

enum { KEY_BY = 256, KEY_FOLD, KEY_FAIL_OVER, KEY_UNSCALED };

struct arguments {
    struct selection selection;
    const char *paths[2];
    struct grouping grouping;
    double allowed;
    bool json, unscaled;
};

static const struct argp_option options[] = {
    {"fail-over", KEY_FAIL_OVER, "PERCENT", 0,
     "Exit with 1 if a step, the whole, or an operation that matters to it, slowed by more than "
     "this",
     1},
    {"by", KEY_BY, "KEY", 0,
     "Compare by name (default), shape, component, runtime, rank, line, module or phase", 1},
    {"fold", KEY_FOLD, NULL, 0, FOLD_HELP, 1},
    {"unscaled", KEY_UNSCALED, NULL, 0,
     "Compare totals as they are, even if one capture has more steps", 1},
    {"format", 'f', "FORMAT", 0, "text (default) or json", 1},
    {0},
};

static const struct argp command;

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->selection;
        break;
    case KEY_FAIL_OVER:
        parse_percent(text, &arguments->allowed, &error);
        break;
    case KEY_BY:
        arguments->grouping.by = words_find(text, grouping_names, "key", &error);
        if (arguments->grouping.by == BY_THREAD || arguments->grouping.by == BY_PROCESS)
            error_set(&error, "threads and processes differ between runs; choose another key");
        break;
    case KEY_FOLD:
        arguments->grouping.fold = true;
        break;
    case KEY_UNSCALED:
        arguments->unscaled = true;
        break;
    case 'f':
        arguments->json =
            words_find(text, (const char *const[]){"text", "json", NULL}, "format", &error);
        break;
    case ARGP_KEY_ARG:
        arguments->paths[state->arg_num > 0] = text;
        break;
    case ARGP_KEY_END:
        if (state->arg_num != G_N_ELEMENTS(arguments->paths))
            usage_error("diff compares two captures; give OLD and NEW");
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&command, key, error);
}

static const struct argp command = {
    .options = options,
    .parser = parse,
    .children = (const struct argp_child[]){{&selection_options, 0, "Which events:", 2}, {0}},
    .args_doc = "OLD NEW",
    .doc = "Compare the steps of two captures, and rank their operations and Python lines by the "
           "time that they lost or gained.\v"
           "Examples:\n"
           "  tensortrace diff monday.tt tuesday.tt\n"
           "  tensortrace diff main.tt branch.tt -c matmul --fail-over 10%",
};

/* One who selects some operations asks about those alone, and not about whole steps. */
static void select_steps_and_samples(struct selection *selection)
{
    struct tt_filter *filter = &selection->filter;

    if (filter->kinds & KIND_BIT(TT_KIND_EXEC) && !selection_is_narrowed(selection) &&
        !selection->runtimes->len && !filter->min_ns)
        filter->kinds |= KIND_BIT(KIND_STEP);
    else
        filter->kinds &= ~KIND_BIT(KIND_STEP);
    filter->kinds |= KIND_BIT(KIND_SAMPLE);
    selection->named_kinds &= ~KIND_BIT(KIND_SAMPLE); /* so that no filter applies to them */
}

static int fill(struct side *side, const char *path, const struct selection *selection)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Replay) replay = replay_open((const char *const[]){path, NULL}, &error);
    g_autoptr(Pipeline) pipeline = pipeline_new(&side->sink, selection, 0, EVENTS_REPLAYED);

    if (!replay)
        return report_failure(error);
    side->has_few_operations = replay_kinds(replay) == SAMPLED_KINDS;
    if (replay_run(replay, &(struct replay_options){.progress = true}, pipeline) != EXIT_OK)
        return EXIT_FAILED;
    if (pipeline->delivery.lost)
        notice("warning: %s lost %" PRIu64 " events, so its times may be too low", path,
               pipeline->delivery.lost);

    g_autoptr(GArray) rows = tally_rows(side->totals.tally);
    if (side->totals.estimated)
        notice("%s was traced in windows, so its figures are estimates", path);
    if (rows_self_ns(rows) || side->has_few_operations)
        return EXIT_OK;
    notice("%s has no timed operations to compare; see what it has with `report -v all`", path);
    return EXIT_FAILED;
}

static bool has_sampled_steps(const struct side *side)
{
    g_autoptr(GArray) groups = step_costs_groups(side->steps);

    return side->period_ns && groups->len;
}

static int compare(const struct arguments *arguments, const struct side *old,
                   const struct side *new)
{
    g_autoptr(GError) error = NULL;
    g_auto(Comparison) comparison;

    comparison_init(&comparison, old, new, !arguments->unscaled);
    if (comparison.only_samples && !comparison.steps) {
        notice("a capture of --sample is compared by its steps, so both need steps of one kind, "
               "and no operations can be selected; see them with `report -v step`");
        return EXIT_FAILED;
    }
    if (!comparison.steps && (has_sampled_steps(old) || has_sampled_steps(new)))
        notice("warning: only operations are compared, as one capture lacks the other's kind of "
               "steps, or samples");
    struct stream *stream = stream_open(NULL, NULL);

    (arguments->json ? comparison_append_json : comparison_append_text)(stream->buffer,
                                                                        &comparison);
    const bool passed =
        stream_close(stream, &error) && gate_check(&comparison, arguments->allowed, &error);
    stream_free(stream);
    if (passed && gate_is_unsure(&comparison, arguments->allowed))
        notice("warning: a step seems slower than is allowed, but chance could explain that; "
               "record for longer");
    return passed ? EXIT_OK : report_failure(error);
}

int command_diff(int argc, char **argv)
{
    struct arguments arguments = {.allowed = INFINITY};

    argv[0] = "tensortrace diff";
    selection_init(&arguments.selection);
    argp_parse(&command, argc, argv, 0, NULL, &arguments);
    grouping_finish(&arguments.grouping, &arguments.selection);
    select_steps_and_samples(&arguments.selection);

    struct side *old = side_new(&arguments.grouping), *new = side_new(&arguments.grouping);
    const bool filled = fill(old, arguments.paths[0], &arguments.selection) == EXIT_OK &&
                        fill(new, arguments.paths[1], &arguments.selection) == EXIT_OK;
    const int status = filled ? compare(&arguments, old, new) : EXIT_FAILED;
    old->sink.free(&old->sink);
    new->sink.free(&new->sink);
    selection_clear(&arguments.selection);
    return status;
}
