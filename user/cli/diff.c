/* `tensortrace diff`: compares the totals of two captures. */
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
     "Exit with 1 if the whole, or an operation that matters to it, slowed by more than this", 1},
    {"by", KEY_BY, "KEY", 0,
     "Compare by name (default), shape, component, runtime, line, module or phase", 1},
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
    .doc = "Rank the operations of two captures by the time that they lost or gained.\v"
           "Examples:\n"
           "  tensortrace diff monday.tt tuesday.tt\n"
           "  tensortrace diff main.tt branch.tt -c matmul --fail-over 10%",
};

static int fill(struct side *side, const char *path, const struct selection *selection)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Replay) replay = replay_open((const char *const[]){path, NULL}, &error);
    g_autoptr(Pipeline) pipeline = pipeline_new(&side->sink, selection, 0, EVENTS_REPLAYED);

    if (!replay)
        return report_failure(error);
    if (replay_run(replay, &(struct replay_options){.progress = true}, pipeline) != EXIT_OK)
        return EXIT_FAILED;
    if (pipeline->delivery.lost)
        notice("warning: %s lost %" PRIu64 " events, so its times may be too low", path,
               pipeline->delivery.lost);

    g_autoptr(GArray) rows = tally_rows(side->totals.tally);
    if (side->totals.estimated)
        notice("%s was traced in windows, so its figures are estimates", path);
    if (rows_self_ns(rows))
        return EXIT_OK;
    notice("%s has no timed operations to compare; see what it has with `report -v all`", path);
    return EXIT_FAILED;
}

static int compare(const struct arguments *arguments, const struct side *old,
                   const struct side *new)
{
    g_autoptr(GError) error = NULL;
    g_auto(Comparison) comparison;
    struct stream *stream = stream_open(NULL, NULL);

    comparison_init(&comparison, old, new, !arguments->unscaled);
    (arguments->json ? comparison_append_json : comparison_append_text)(stream->buffer,
                                                                        &comparison);
    const bool passed =
        stream_close(stream, &error) && comparison_check(&comparison, arguments->allowed, &error);
    stream_free(stream);
    return passed ? EXIT_OK : report_failure(error);
}

int command_diff(int argc, char **argv)
{
    struct arguments arguments = {.allowed = INFINITY};

    argv[0] = "tensortrace diff";
    selection_init(&arguments.selection);
    argp_parse(&command, argc, argv, 0, NULL, &arguments);
    grouping_finish(&arguments.grouping, &arguments.selection);

    struct side *old = side_new(&arguments.grouping), *new = side_new(&arguments.grouping);
    const bool filled = fill(old, arguments.paths[0], &arguments.selection) == EXIT_OK &&
                        fill(new, arguments.paths[1], &arguments.selection) == EXIT_OK;
    const int status = filled ? compare(&arguments, old, new) : EXIT_FAILED;
    old->sink.free(&old->sink);
    new->sink.free(&new->sink);
    selection_clear(&arguments.selection);
    return status;
}
