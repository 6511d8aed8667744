/* The groups of options that commands are put together from. Each is an argp child whose input is
 * the struct named here. Wrong usage ends the program with EXIT_USAGE. */
#pragma once

#include "analysis/tally.h"
#include "event/format.h"
#include "output/metrics.h"
#include "session/session.h"

#include <argp.h>

/* struct session_options: what to trace, and for how long; and the part that only names processes.
 */
extern const struct argp target_options, process_options;
void session_options_clear(struct session_options *options);

/* Appends PID[,PID...]. */
bool parse_pids(const char *list, GArray *pids, GError **error);

/* struct selection, after selection_init(): which events. */
extern const struct argp selection_options;

/* struct output_choice: how they are shown; and the parts of that which `record` and `top` take. */
extern const struct argp output_options, record_options, top_options;

#define FOLD_HELP "By module, with numbered siblings in one row: h.*.attn"

/* Completes what --by and --fold chose, and turns on the context that it needs. */
void grouping_finish(struct grouping *grouping, struct selection *selection);

/* The argument of --sample, which may be NULL. */
uint32_t parse_sample_rate(const char *text, struct argp_state *state, GError **error);

/* Selects samples in place of all else. `with_probes` adds the heavy operations, in windows, if the
 * kernel can probe them. */
void choose_samples(struct selection *selection, uint32_t hz, bool with_probes);

enum output_mode { OUTPUT_EVENTS, OUTPUT_SUMMARY, OUTPUT_TOP, OUTPUT_METRICS, OUTPUT_CAPTURE };

struct output_choice {
    enum output_mode mode;
    const struct format *format; /* NULL for the default */
    struct grouping grouping;
    struct address metrics;
    const char *path;
    bool timestamp;
    bool replayed; /* from captures, so top and the metrics outlast the events */
    uint64_t count;
    uint32_t sample_hz; /* 0 without --sample */
};

/* The sink that the options ask for. It may change the selection's defaults: the depth, and whether
 * there is a Python context. */
struct sink *output_open(struct output_choice *choice, struct selection *selection, GError **error);

/* If there is an error, prints it after the option's name and exits. For the end of a parser. */
error_t option_result(const struct argp *group, int key, GError *error);

G_NORETURN void usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A usage error if `output`, which may be NULL, is one of these captures. */
void refuse_to_overwrite(const char *const *paths, const char *output);
