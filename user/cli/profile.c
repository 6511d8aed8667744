/* `tensortrace profile`: where all of the time goes, in a running job or in captures. */
#include "capture/replay.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/words.h"
#include "event/sample.h"
#include "output/formats.h"
#include "output/profile_sink.h"

#include <signal.h>

enum { KEY_SAMPLE = 256, KEY_STEP };

struct arguments {
    struct session_options session;
    struct selection selection;
    int format; /* below 0 until it is known */
    const char *path;
    uint32_t hz;
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "text (default), json, folded or html", 2},
    {"output", 'o', "FILE", 0, "Write to a file; one named *.html gets that format", 2},
    {"step", KEY_STEP, "NAME", 0,
     "The operation, range or span that begins a step, if none is found by itself", 2},
    {"sample", KEY_SAMPLE, "HZ", OPTION_ARG_OPTIONAL,
     "Samples a second for each thread (default 99)", 2},
    {0},
};

static const struct argp command;

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->session;
        break;
    case 'f':
        arguments->format = words_find(text, profile_format_names, "format", &error);
        break;
    case 'o':
        arguments->path = text;
        break;
    case KEY_STEP:
        if (!*(arguments->selection.step = g_strstrip(text)))
            error_set(&error, "no name was given");
        break;
    case KEY_SAMPLE:
        arguments->hz = parse_sample_rate(text, state, &error);
        break;
    case ARGP_KEY_SUCCESS:
        if (arguments->format < 0)
            arguments->format = g_regex_match_simple("\\.html?$", arguments->path ?: "",
                                                     G_REGEX_RAW | G_REGEX_CASELESS, 0)
                                    ? PROFILE_HTML
                                    : PROFILE_TEXT;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&command, key, error);
}

static const struct argp command = {
    .options = options,
    .parser = parse,
    .children = (const struct argp_child[]){{&target_options, 0, "What to profile:", 1}, {0}},
    .args_doc = "-p PID[,PID...]\n--cgroup PATH\n-- COMMAND [ARG...]\nFILE...",
    .doc =
        "Show where all of a job's wall time goes, and what to try. It samples every thread, and "
        "probes only the heaviest operations, for about 3% in all.\v"
        "Examples:\n"
        "  sudo tensortrace profile -p 4211 -d 10s\n"
        "  sudo tensortrace profile -p 4211 -d 10s -o report.html\n"
        "  sudo tensortrace profile -f folded -- python train.py\n"
        "  tensortrace profile run.tt                   from `tensortrace record`",
};

static int profile_live(struct arguments *arguments, struct sink *sink)
{
    struct selection *selection = &arguments->selection;

    choose_samples(selection, arguments->hz, true);
    selection->filter.kinds |=
        selection->windowed ? KIND_BIT(KIND_STEP) | KIND_BIT(TT_KIND_DISPATCH) : 0;
    g_autoptr(Pipeline) pipeline = pipeline_new(sink, selection, 0, EVENTS_LIVE);
    return session_run(&arguments->session, pipeline);
}

static int profile_captures(struct arguments *arguments, struct sink *sink)
{
    const char *const *paths = (const char *const *)arguments->session.captures->pdata;
    struct selection *selection = &arguments->selection;
    g_autoptr(GError) error = NULL;
    g_autoptr(Replay) replay = replay_open(paths, &error);

    if (!replay)
        return report_failure(error);
    refuse_to_overwrite(paths, arguments->path);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    selection->filter.kinds = SAMPLED_KINDS | KIND_BIT(TT_KIND_EXEC) | KIND_BIT(TT_KIND_COMPILE) |
                              KIND_BIT(KIND_STEP) | KIND_BIT(TT_KIND_DISPATCH);
    selection_imply_python(selection);

    g_autoptr(Pipeline) pipeline = pipeline_new(sink, selection, 0, EVENTS_REPLAYED);
    const struct replay_options playing = {
        arguments->session.targets.pids, arguments->session.duration_ns, true, .one_by_one = true};
    return replay_run(replay, &playing, pipeline);
}

int command_profile(int argc, char **argv)
{
    g_autoptr(GPtrArray) captures = g_ptr_array_new_null_terminated(0, NULL, true);
    struct arguments arguments = {
        .session.captures = captures, .format = -1, .hz = DEFAULT_SAMPLE_HZ};
    g_autoptr(GError) error = NULL;

    argv[0] = "tensortrace profile";
    selection_init(&arguments.selection);
    argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    hide_inner_operations(&arguments.selection);

    struct stream *stream = stream_open(arguments.path, &error);
    struct sink *sink = stream ? profile_sink_new(stream, arguments.format, !captures->len) : NULL;
    const int status = !sink           ? report_failure(error)
                       : captures->len ? profile_captures(&arguments, sink)
                                       : profile_live(&arguments, sink);
    if (sink)
        sink->free(sink);
    selection_clear(&arguments.selection);
    session_options_clear(&arguments.session);
    return status;
}
