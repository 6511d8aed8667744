/* Picks the subcommand. With none, the arguments are those of a live trace. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/words.h"

const char *argp_program_version = "tensortrace " VERSION;

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"profile", command_profile}, {"where", command_where},   {"top", command_top},
    {"record", command_record},   {"report", command_report}, {"diff", command_diff},
    {"list", command_list},       {"doctor", command_doctor},
};

static size_t find_command(const char *word)
{
    const char *names[G_N_ELEMENTS(commands) + 1] = {0};
    g_autoptr(GError) error = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        names[i] = commands[i].name;
    const int index = words_find(word, names, "command", &error);
    if (index < 0)
        usage_error("%s. To trace a program, put it after --", error->message);
    return index;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = EXIT_USAGE;
    argv[0] = "tensortrace"; /* getopt starts its messages with it */
    if (argc < 2 || !g_ascii_isalpha(argv[1][0]))
        return command_trace(argc, argv);

    const size_t command = find_command(argv[1]);
    argv[1] = argv[0];
    return commands[command].run(argc - 1, argv + 1);
}
