/* `tensortrace where`: what every thread is inside, now. */
#include "output/where.h"
#include "capture/job_state_reader.h"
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
    .args_doc = "-p PID[,PID...]\n--cgroup PATH\nFILE...",
    .doc =
        "Show what every thread is inside, at once and without stopping it: its state, operation, "
        "module, Python stack and native calls. If a distributed job hangs, say which ranks wait "
        "in which collective, and for whom.\v"
        "Examples:\n"
        "  sudo tensortrace where -p 4211\n"
        "  sudo tensortrace where -p 4211 -F            its workers too\n"
        "  tensortrace where a.json b.json              merge several hosts' -f json",
};

static bool read_files(const GPtrArray *paths, struct job_state *job, GError **error)
{
    for (unsigned i = 0; i < paths->len; i++)
        if (!job_state_read(job, paths->pdata[i], error))
            return false;
    return true;
}

int command_where(int argc, char **argv)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_null_terminated(1, NULL, true);
    struct arguments arguments = {.session.captures = files};
    g_autoptr(GError) error = NULL;

    argv[0] = "tensortrace where";
    argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    const struct targets *targets = &arguments.session.targets;
    if (targets->command)
        usage_error("where looks at a job that is running; give -p PID");
    if (files->len && (targets->pids->len || targets->follow))
        usage_error("give files or a running job, not both");
    refuse_to_overwrite((const char *const *)files->pdata, arguments.path);

    g_autoptr(JobState) job = job_state_new();
    struct stream *stream = stream_open(arguments.path, &error);
    const bool ok =
        stream &&
        (files->len ? read_files(files, job, &error) : snapshot_take(targets, job, &error)) &&
        where_write(stream, job, arguments.as_json, &error);
    g_clear_pointer(&stream, stream_free);
    session_options_clear(&arguments.session);
    return ok ? EXIT_OK : report_failure(error);
}
