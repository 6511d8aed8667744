/* The options that choose an output, and the opening of its sink. */
#include "capture/recorder.h"
#include "cli/options.h"
#include "cli/units.h"
#include "cli/words.h"
#include "event/sample.h"
#include "kernel/features.h"
#include "output/formats.h"
#include "output/summary.h"
#include "output/top.h"

enum { KEY_COUNT = 256, KEY_BY, KEY_FOLD, KEY_METRICS, KEY_SAMPLE };

#define MAX_SAMPLE_HZ 5000

#define COUNT_OPTION \
    { \
        "count", KEY_COUNT, "N", 0, "Stop after N events", 0 \
    }
#define BY_OPTION \
    { \
        "by", KEY_BY, "KEY", 0, \
            "Totals by name (default), shape, component, runtime, thread, process, rank, line, " \
            "module or phase", \
            0 \
    }
#define FOLD_OPTION \
    { \
        "fold", KEY_FOLD, NULL, 0, FOLD_HELP, 0 \
    }

#define SAMPLE_OPTION \
    { \
        "sample", KEY_SAMPLE, "HZ", OPTION_ARG_OPTIONAL, \
            "Sample each thread, 99 times a second or HZ, in place of probing every operation", 0 \
    }

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "", 0}, /* see describe() */
    {"timestamp", 't', NULL, 0, "Add the time at which each event began", 0},
    {"output", 'o', "FILE", 0, "Write to a file instead of standard output", 0},
    {"summary", 's', NULL, 0, "Totals instead of lines; as text, or with -f as csv or json", 0},
    BY_OPTION,
    FOLD_OPTION,
    {"metrics", KEY_METRICS, "[HOST:]PORT", 0,
     "Serve totals to Prometheus instead; on loopback unless a host is given", 0},
    SAMPLE_OPTION,
    COUNT_OPTION,
    {0},
};

static void finish(struct output_choice *choice)
{
    const bool adds_label = choice->mode == OUTPUT_SUMMARY &&
                            (grouping_is_by_context(&choice->grouping) || choice->grouping.fold);

    if (choice->metrics.size &&
        ((choice->mode != OUTPUT_EVENTS && !adds_label) || choice->format || choice->path))
        usage_error("--metrics takes the place of other output; drop -f, -o, -s and --by, unless "
                    "its key is line, module or phase");
    if (choice->mode == OUTPUT_TOP && (choice->format || choice->path))
        usage_error("--top draws on the terminal; drop -f and -o");
    if (choice->metrics.size)
        choice->mode = OUTPUT_METRICS;
    if (choice->mode == OUTPUT_SUMMARY && choice->format && !choice->format->totals)
        usage_error("a summary is text, CSV or JSON; drop -f %s", choice->format->name);
    if (choice->mode == OUTPUT_CAPTURE && !choice->path)
        usage_error("record needs a file to write; give -o FILE");
}

/* The default format is returned as NULL, so that naming it conflicts with no other option. */
static const struct format *find_format(const char *word, GError **error)
{
    const int index = words_find(word, formats_names(), "format", error);

    return index > 0 ? formats_all()[index] : NULL;
}

/* argp takes an optional argument only after `=`, but no command or file is named like a rate. */
uint32_t parse_sample_rate(const char *text, struct argp_state *state, GError **error)
{
    const char *next = state->next < state->argc ? state->argv[state->next] : "";
    uint64_t hz = DEFAULT_SAMPLE_HZ;

    if (!text && g_regex_match_simple("^\\d+(hz)?$", next, G_REGEX_RAW | G_REGEX_CASELESS, 0))
        text = state->argv[state->next++];
    g_autofree char *number = text ? g_strstrip(g_ascii_strdown(text, -1)) : NULL;
    if (number && g_str_has_suffix(number, "hz"))
        number[strlen(number) - strlen("hz")] = 0;
    if (number)
        parse_count(number, 1, MAX_SAMPLE_HZ, &hz, error);
    return hz;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct output_choice *choice = state->input;
    g_autoptr(GError) error = NULL;

    switch (key) {
    case 'f':
        choice->format = find_format(text, &error);
        break;
    case 't':
        choice->timestamp = true;
        break;
    case 'o':
        choice->path = text;
        break;
    case KEY_BY:
        choice->grouping.by = words_find(text, grouping_names, "key", &error);
        G_GNUC_FALLTHROUGH;
    case KEY_FOLD:
    case 's':
        choice->grouping.fold |= key == KEY_FOLD;
        choice->mode = MAX(choice->mode, OUTPUT_SUMMARY);
        break;
    case KEY_METRICS:
        address_parse(text, &choice->metrics, &error);
        break;
    case KEY_SAMPLE:
        choice->sample_hz = parse_sample_rate(text, state, &error);
        break;
    case KEY_COUNT:
        parse_count(text, 1, INT64_MAX, &choice->count, &error);
        break;
    case ARGP_KEY_SUCCESS:
        finish(choice);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return option_result(&output_options, key, error);
}

/* The help of -f lists the table of formats. argp frees a text that is not the one it gave. */
static char *describe(int key, const char *text, G_GNUC_UNUSED void *input)
{
    const char *const *name = formats_names();

    if (key != 'f')
        return (char *)text;
    GString *list = g_string_new(*name);
    g_string_append(list, " (default)");
    while (*++name)
        g_string_append_printf(list, "%s%s", name[1] ? ", " : " or ", *name);
    return g_string_free(list, false);
}

const struct argp output_options = {.options = options, .parser = parse, .help_filter = describe};

const struct argp record_options = {
    .options = (const struct argp_option[]){{"output", 'o', "FILE", 0,
                                             "The capture to write; - for standard output", 0},
                                            SAMPLE_OPTION,
                                            COUNT_OPTION,
                                            {0}},
    .parser = parse};

const struct argp top_options = {
    .options = (const struct argp_option[]){BY_OPTION, FOLD_OPTION, SAMPLE_OPTION, {0}},
    .parser = parse};

void grouping_finish(struct grouping *grouping, struct selection *selection)
{
    if (grouping->fold && grouping->by == BY_NAME)
        grouping->by = BY_MODULE;
    if (grouping->fold && grouping->by != BY_MODULE)
        usage_error("--fold joins numbered modules; drop it, or give --by module");
    if (grouping_is_by_context(grouping))
        selection_imply_python(selection);
}

void choose_samples(struct selection *selection, uint32_t hz, bool with_probes)
{
    selection->sample_hz = hz;
    selection->named_kinds = SAMPLED_KINDS;
    selection->filter.kinds = SAMPLED_KINDS;
    selection_imply_python(selection);
    selection->windowed = with_probes && features_require(FOR_PROBES, NULL);
    if (selection->windowed)
        selection->filter.kinds |=
            KIND_BIT(TT_KIND_EXEC) | KIND_BIT(TT_KIND_COMPILE) | KIND_BIT(KIND_RANGE);
}

/* Scopes would change the shares of all rows, so totals have them only if -v names them. */
static void choose_context(const struct output_choice *choice, struct selection *selection)
{
    const bool is_recorded = choice->mode == OUTPUT_CAPTURE;
    const bool is_listed = choice->mode == OUTPUT_EVENTS;
    struct tt_filter *filter = &selection->filter;

    if (is_recorded && filter->kinds == DEFAULT_KINDS && !selection->only_findings)
        filter->kinds |= KIND_BIT(TT_KIND_COMPILE); /* for the advice of `profile` */
    /* What a capture has costs nothing to give to a program. */
    if (is_recorded ||
        (is_listed && choice->replayed && choice->format && !choice->format->is_for_people))
        selection_imply_python(selection);
    if (filter->python && filter->kinds & KIND_BIT(TT_KIND_EXEC) && !selection->only_findings &&
        (is_recorded || (is_listed && selection->python == PYTHON_ON)))
        filter->kinds |= SCOPE_KINDS;
    if (is_recorded && filter->python && filter->kinds & KIND_BIT(TT_KIND_EXEC) &&
        !selection->only_findings)
        filter->kinds |= SAMPLED_KINDS;
    if (selection->named_kinds & KIND_BIT(KIND_SAMPLE))
        selection_imply_python(selection);
}

static struct sink *sink_for(struct stream *stream, const struct output_choice *choice,
                             struct selection *selection)
{
    const struct format *format = choice->format ? choice->format : formats_all()[0];

    if (choice->mode == OUTPUT_CAPTURE)
        return recorder_new(stream, selection);
    if (choice->mode == OUTPUT_SUMMARY)
        return summary_new(stream, &choice->grouping, format->totals, selection->filter.kinds);
    return format_open(format, stream,
                       &(struct format_options){choice->timestamp, !choice->replayed}, selection);
}

static struct sink *open_file(const struct output_choice *choice, struct selection *selection,
                              GError **error)
{
    const bool binary =
        choice->mode == OUTPUT_CAPTURE || (choice->format && choice->format->is_binary);
    struct stream *stream = stream_open(choice->path, error);

    if (!stream)
        return NULL;
    if (binary && stream_is_terminal(stream))
        usage_error("this output is binary, and not for a terminal; give -o FILE");
    struct sink *sink = sink_for(stream, choice, selection);
    sink->unwritten = &stream->unwritten;
    return sink;
}

struct sink *output_open(struct output_choice *choice, struct selection *selection, GError **error)
{
    if (choice->sample_hz && (selection->filter.find || selection->filter.all_memory))
        usage_error("--find and --memory need every operation; drop them, or --sample");
    if (choice->sample_hz)
        choose_samples(selection, choice->sample_hz, choice->mode == OUTPUT_CAPTURE);
    /* Totals count the findings beside the operations. */
    selection->only_findings &= choice->mode == OUTPUT_EVENTS || choice->mode == OUTPUT_CAPTURE;
    choice->grouping.memory = selection->filter.all_memory;
    choice->grouping.sampled = selection->filter.kinds & KIND_BIT(KIND_SAMPLE);
    grouping_finish(&choice->grouping, selection);
    choose_context(choice, selection);
    if (choice->mode == OUTPUT_METRICS)
        return metrics_new(&choice->metrics, &choice->grouping, choice->replayed, error);
    if (choice->mode == OUTPUT_TOP)
        return top_new(&choice->grouping, selection->filter.kinds, choice->replayed, error);
    return open_file(choice, selection, error);
}
