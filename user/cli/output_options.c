#include "analysis/summary.h"
#include "analysis/top.h"
#include "capture/recorder.h"
#include "cli/options.h"
#include "cli/units.h"
#include "cli/words.h"
#include "output/lines.h"
#include "output/perfetto.h"
#include "runtimes/halide/trace.h"

enum { KEY_COUNT = 256, KEY_BY, KEY_METRICS };

#define COUNT_OPTION \
    { \
        "count", KEY_COUNT, "N", 0, "Stop after N events", 0 \
    }
#define BY_OPTION \
    { \
        "by", KEY_BY, "KEY", 0, \
            "Totals by name (default), shape, component, runtime, thread or process", 0 \
    }

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "verbose (default), csv, native, json, perfetto or halide", 0},
    {"timestamp", 't', NULL, 0, "Add the time at which each event began", 0},
    {"output", 'o', "FILE", 0, "Write to a file instead of standard output", 0},
    {"summary", 's', NULL, 0, "Totals instead of lines; as text, or with -f as csv or json", 0},
    BY_OPTION,
    {"metrics", KEY_METRICS, "[HOST:]PORT", 0,
     "Serve totals to Prometheus instead; on loopback unless a host is given", 0},
    COUNT_OPTION,
    {0},
};

static const char *const formats[] = {[FORMAT_VERBOSE] = "verbose",
                                      [FORMAT_CSV] = "csv",
                                      [FORMAT_NATIVE] = "native",
                                      [FORMAT_JSON] = "json",
                                      [FORMAT_PERFETTO] = "perfetto",
                                      [FORMAT_HALIDE] = "halide",
                                      NULL};

static void settle(struct output_choice *choice)
{
    if (choice->metrics.size && (choice->mode != OUTPUT_EVENTS || choice->format || choice->path))
        usage_error("--metrics takes the place of other output; drop -f, -o, -s and --by");
    if (choice->mode == OUTPUT_TOP && (choice->format || choice->path))
        usage_error("--top draws on the terminal; drop -f and -o");
    if (choice->metrics.size)
        choice->mode = OUTPUT_METRICS;
    if (choice->mode == OUTPUT_SUMMARY && choice->format && choice->format != FORMAT_JSON &&
        choice->format != FORMAT_CSV)
        usage_error("a summary is text or JSON; drop -f %s", formats[choice->format]);
    if (choice->mode == OUTPUT_CAPTURE && !choice->path)
        usage_error("record needs a file to write; give -o FILE");
}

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
    case KEY_BY:
        choice->grouping = words_find(text, grouping_names, "key", &error);
        G_GNUC_FALLTHROUGH;
    case 's':
        choice->mode = MAX(choice->mode, OUTPUT_SUMMARY);
        break;
    case KEY_METRICS:
        address_parse(text, &choice->metrics, &error);
        break;
    case KEY_COUNT:
        parse_count(text, 1, INT64_MAX, &choice->count, &error);
        break;
    case ARGP_KEY_SUCCESS:
        settle(choice);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&output_options, key, error);
}

const struct argp output_options = {.options = options, .parser = parse};

const struct argp record_options = {
    .options = (const struct argp_option[]){{"output", 'o', "FILE", 0,
                                             "The capture to write; - for standard output", 0},
                                            COUNT_OPTION,
                                            {0}},
    .parser = parse};

const struct argp top_options = {.options = (const struct argp_option[]){BY_OPTION, {0}},
                                 .parser = parse};

static struct sink *sink_for(struct stream *stream, const struct output_choice *choice,
                             struct selection *selection)
{
    if (choice->mode == OUTPUT_CAPTURE)
        return recorder_new(stream, selection);
    if (choice->mode == OUTPUT_SUMMARY)
        return summary_new(stream, choice->grouping,
                           choice->format == FORMAT_JSON  ? TOTALS_JSON
                           : choice->format == FORMAT_CSV ? TOTALS_CSV
                                                          : TOTALS_TEXT,
                           selection->filter.kinds);
    if (choice->format == FORMAT_PERFETTO)
        return perfetto_new(stream, !choice->replayed);
    if (choice->format == FORMAT_HALIDE)
        return halide_packets_new(stream, selection);
    if (choice->format == FORMAT_JSON)
        return lines_new(stream, LINES_JSON, choice->timestamp);
    /* One call from Python makes up to nine more beneath it, which would bury the lines. */
    if (!selection->filter.find)
        selection->shallow_runtime = "torch";
    if (choice->format == FORMAT_CSV)
        return lines_new(stream, LINES_CSV, choice->timestamp);
    return lines_new(stream, choice->format == FORMAT_NATIVE ? LINES_NATIVE : LINES_VERBOSE,
                     choice->timestamp);
}

static struct sink *open_file(const struct output_choice *choice, struct selection *selection,
                              GError **error)
{
    const bool binary = choice->mode == OUTPUT_CAPTURE || choice->format >= FORMAT_PERFETTO;
    struct stream *stream = stream_open(choice->path, error);

    if (!stream)
        return NULL;
    if (binary && stream_is_terminal(stream))
        usage_error("this output is binary, and not for a terminal; give -o FILE");
    struct sink *sink = sink_for(stream, choice, selection);
    sink->unwritten = &stream->unwritten;
    return sink;
}

struct sink *output_open(const struct output_choice *choice, struct selection *selection,
                         GError **error)
{
    /* Totals count the findings beside the operations. */
    selection->only_findings &= choice->mode == OUTPUT_EVENTS || choice->mode == OUTPUT_CAPTURE;
    if (choice->mode == OUTPUT_METRICS)
        return metrics_new(&choice->metrics, choice->replayed, error);
    if (choice->mode == OUTPUT_TOP)
        return top_new(choice->grouping, selection->filter.kinds, choice->replayed, error);
    return open_file(choice, selection, error);
}
