/* `tensortrace report`: replays captures into any output. */
#include "base/clock.h"
#include "base/stream.h"
#include "capture/replay.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/units.h"
#include "event/sample.h"

#include <signal.h>
#include <unistd.h>

enum { KEY_TOP = 256 };

struct arguments {
    struct selection selection;
    struct output_choice output;
    GArray *pids;
    uint64_t duration_ns;
    const char *const *paths;
};

static const struct argp_option options[] = {
    {"pid", 'p', "PID[,PID...]", 0, "Only these processes", 1},
    {"duration", 'd', "TIME", 0, "Only this long from the start: 500ms, 10s, 2m", 1},
    {"top", KEY_TOP, NULL, 0, "Browse the totals, as in `tensortrace top`", 1},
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
        state->child_inputs[1] = &arguments->output;
        break;
    case 'p':
        parse_pids(text, arguments->pids, &error);
        break;
    case 'd':
        parse_time(text, NS_PER_SECOND, &arguments->duration_ns, &error);
        break;
    case KEY_TOP:
        arguments->output.mode = OUTPUT_TOP;
        break;
    case ARGP_KEY_ARGS:
        arguments->paths = (const char *const *)state->argv + state->next;
        break;
    case ARGP_KEY_NO_ARGS:
        usage_error("nothing to report; give a file that `tensortrace record` wrote");
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&command, key, error);
}

static const struct argp command = {
    .options = options,
    .parser = parse,
    .children = (const struct argp_child[]){{&selection_options, 0, "Which events:", 2},
                                            {&output_options, 0, "Output:", 3},
                                            {0}},
    .args_doc = "FILE...",
    .doc = "Show captures as a live trace with the same options would have. Several are merged by "
           "wall-clock time; - is standard input.\v"
           "Examples:\n"
           "  tensortrace report run.tt -c matmul --min-time 1ms\n"
           "  tensortrace report run.tt --by shape\n"
           "  tensortrace report worker-*.tt -f perfetto -o run.pftrace",
};

static void compare_kinds(const struct selection *selection, uint64_t recorded)
{
    const uint64_t asked = selection->filter.kinds;
    g_autofree char *missing = kinds_join(selection->named_kinds & asked & ~recorded, ", ");
    const uint64_t more = asked == DEFAULT_KINDS ? recorded & TARGET_KINDS & ~asked : 0;
    /* A capture has compiles by default. */
    g_autofree char *hidden = kinds_join(more == KIND_BIT(TT_KIND_COMPILE) ? 0 : more, ", ");

    if (*missing)
        notice("warning: no %s events were recorded; give `record` the same -v", missing);
    if (asked & ~recorded & KIND_BIT(KIND_FINDING))
        notice("warning: no tensors were scanned; give `record` the same --find");
    if (*hidden)
        notice("more kinds were recorded, which -v all would show: %s", hidden);
}

/* Progress is not shown if lines go to the terminal, or to a pipe that may lead to a pager. */
static bool may_show_progress(const struct output_choice *output)
{
    return output->mode != OUTPUT_EVENTS || output->path || is_regular_file(STDOUT_FILENO);
}

static int report(struct arguments *arguments)
{
    struct output_choice *output = &arguments->output;
    g_autoptr(GError) error = NULL;
    g_autoptr(Replay) replay = replay_open(arguments->paths, &error);

    if (!replay)
        return report_failure(error);
    refuse_to_overwrite(arguments->paths, output->path);
    if (replay_kinds(replay) == SAMPLED_KINDS && arguments->selection.filter.kinds == DEFAULT_KINDS)
        output->sample_hz = DEFAULT_SAMPLE_HZ;
    if (output->sample_hz && !(replay_kinds(replay) & SAMPLED_KINDS))
        notice("warning: no samples were recorded; give `record` --sample");
    if (!output->format || !output->format->only_kinds)
        compare_kinds(&arguments->selection, replay_kinds(replay));
    arguments->selection.filter.kinds &= replay_kinds(replay); /* for the summary's hints */
    struct sink *sink = output_open(output, &arguments->selection, &error);
    if (!sink)
        return report_failure(error);

    g_autoptr(Pipeline) pipeline =
        pipeline_new(sink, &arguments->selection, output->count, EVENTS_REPLAYED);
    const struct replay_options playing = {arguments->pids, arguments->duration_ns,
                                           .progress = may_show_progress(output)};
    const int status = replay_run(replay, &playing, pipeline);
    pipeline_print_totals(pipeline);
    sink->free(sink);
    return status;
}

int command_report(int argc, char **argv)
{
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    struct arguments arguments = {.output.replayed = true, .pids = pids};

    argv[0] = "tensortrace report";
    selection_init(&arguments.selection);
    argp_parse(&command, argc, argv, 0, NULL, &arguments);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    const int status = report(&arguments);
    selection_clear(&arguments.selection);
    return status;
}
