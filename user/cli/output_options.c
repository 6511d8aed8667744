#include "cli/options.h"
#include "cli/units.h"
#include "cli/words.h"

enum { KEY_COUNT = 256 };

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "verbose (default), native or json", 0},
    {"timestamp", 't', NULL, 0, "Add the time at which each event began", 0},
    {"output", 'o', "FILE", 0, "Write to a file instead of standard output", 0},
    {"count", KEY_COUNT, "N", 0, "Stop after N events", 0},
    {0},
};

static const char *const formats[] = {
    [LINES_VERBOSE] = "verbose", [LINES_NATIVE] = "native", [LINES_JSON] = "json", NULL};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct output_choice *choice = state->input;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case 'f':
        choice->format = words_find(text, formats, "format", &error);
        break;
    case 't':
        choice->timestamp = true;
        break;
    case 'o':
        choice->path = text;
        break;
    case KEY_COUNT:
        parse_count(text, 1, INT64_MAX, &choice->count, &error);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&output_options, key, error);
}

const struct argp output_options = {.options = options, .parser = parse};

struct sink *output_open(const struct output_choice *choice, struct selection *selection,
                         GError **error)
{
    struct stream *stream = stream_open(choice->path, error);

    /* One call from Python makes up to nine more beneath it, which would bury the lines. */
    if (choice->format != LINES_JSON)
        selection->shallow_runtime = "torch";
    return stream ? lines_new(stream, choice->format, choice->timestamp) : NULL;
}
