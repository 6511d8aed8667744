#include "cli/commands.h"
#include "cli/options.h"

struct arguments {
    struct session_options session;
    struct selection selection;
    struct output_choice output;
};

static error_t parse(int key, G_GNUC_UNUSED char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = &arguments->session;
    state->child_inputs[1] = &arguments->selection;
    state->child_inputs[2] = &arguments->output;
    return 0;
}

static const struct argp_child groups[] = {
    {&target_options, 0, "What to trace:", 1},
    {&selection_options, 0, "Which events:", 2},
    {&output_options, 0, "How to show them:", 3},
    {0},
};

static const struct argp command = {
    .parser = parse,
    .children = groups,
    .args_doc = "-p PID[,PID...]\n-- COMMAND [ARG...]",
    .doc = "Show the operations of a tensor runtime, with their shapes, types and times.\v"
           "Other commands, each with its own --help:\n"
           "  list       the runtimes and probes in a process or file\n"
           "  doctor     what this kernel and these rights allow\n"
           "\n"
           "Examples:\n"
           "  sudo tensortrace -p 4211                     every operation\n"
           "  sudo tensortrace -p 4211 -c matmul --min-time 1ms\n"
           "  sudo tensortrace -p 4211 -v 2 -f native      as ONEDNN_VERBOSE=2 prints\n"
           "  sudo tensortrace -f json -o run.jsonl -- ./infer model.bin",
};

int command_trace(int argc, char **argv)
{
    struct arguments arguments = {0};
    g_autoptr(GError) error = NULL;

    selection_init(&arguments.selection);
    argp_parse(&command, argc, argv, ARGP_IN_ORDER, NULL, &arguments);

    struct delivery delivery = {.selection = &arguments.selection,
                                .sink =
                                    output_open(&arguments.output, &arguments.selection, &error),
                                .limit = arguments.output.count};
    const int status =
        delivery.sink ? session_run(&arguments.session, &delivery) : report_failure(error);
    if (delivery.sink)
        delivery.sink->free(delivery.sink);
    selection_clear(&arguments.selection);
    session_options_clear(&arguments.session);
    return status;
}
