/* `tensortrace where`: what every thread is inside, now. */
#include "output/where.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/words.h"
#include "session/snapshot.h"

struct arguments {
    struct session_options session;
    const char *path;
    bool as_json;
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "text (default) or json", 2},
    {"output", 'o', "FILE", 0, "Write to a file instead of standard output", 2},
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
        arguments->as_json =
            words_find(text, (const char *const[]){"text", "json", NULL}, "format", &error);
        break;
    case 'o':
        arguments->path = text;
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&command, key, error);
}

static const struct argp command = {
    .options = options,
    .parser = parse,
    .children = (const struct argp_child[]){{&process_options, 0, "What to look at:", 1}, {0}},
    .args_doc = "-p PID[,PID...]\n--cgroup PATH",
    .doc =
        "Show what every thread is inside, at once and without stopping it: its state, operation, "
        "module, Python stack and native calls.\v"
        "Examples:\n"
        "  sudo tensortrace where -p 4211\n"
        "  sudo tensortrace where -p 4211 -F            its workers too",
};

int command_where(int argc, char **argv)
{
    struct arguments arguments = {0};
    g_autoptr(GError) error = NULL;

    argv[0] = "tensortrace where";
    argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    if (arguments.session.targets.command)
        usage_error("where looks at a job that is running; give -p PID");

    struct stream *stream = stream_open(arguments.path, &error);
    struct sink *sink = stream ? where_new(stream, arguments.as_json) : NULL;
    const bool ok =
        sink && snapshot_take(&arguments.session.targets, sink, &error) && sink->end(sink, &error);
    if (sink)
        sink->free(sink);
    session_options_clear(&arguments.session);
    return ok ? EXIT_OK : report_failure(error);
}
