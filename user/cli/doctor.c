#include "cli/commands.h"
#include "cli/options.h"
#include "probe/features.h"

#include <sys/utsname.h>

#define SMALLEST_RING 4096

static const struct argp command = {
    .args_doc = "doctor",
    .doc = "Show what this kernel and these rights allow, and the remedy for what they do not.",
};

static bool check_features(void)
{
    bool usable = true;

    for (const struct feature *feature = features; feature->name; feature++) {
        if (!feature_can_be_tried(feature)) {
            printf("unknown  %s\n", feature->name);
        } else if (feature->present()) {
            printf("ok       %s\n", feature->name);
        } else {
            printf("%-8s %s: %s\n", feature->essential ? "MISSING" : "missing", feature->name,
                   feature->remedy);
            usable &= !feature->essential;
        }
    }
    return usable;
}

/* Takes the error. */
static bool report_program(const char *name, GError *error)
{
    if (!error) {
        printf("ok       BPF program tt_%s\n", name);
        return true;
    }
    printf("MISSING  %s\n", error->message);
    g_error_free(error);
    return false;
}

/* Features aside, only the kernel's verifier can say whether it accepts a program. */
static bool check_programs(void)
{
    GError *error = NULL;
    struct programs *programs = programs_new(&(struct tt_filter){0}, SMALLEST_RING, &error);

    if (!programs)
        return report_program("", error);
    process_table_load(programs, &error);
    bool all = report_program("processes", g_steal_pointer(&error));
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        if (!(*runtime)->bytecode)
            continue;
        programs_load(programs, *runtime, &error);
        all &= report_program((*runtime)->name, g_steal_pointer(&error));
    }
    programs_free(programs);
    return all;
}

int command_doctor(int argc, char **argv)
{
    struct utsname system;

    argp_parse(&command, argc, argv, 0, NULL, NULL);
    uname(&system);
    printf("tensortrace %s on %s %s, %s\n", VERSION, system.sysname, system.release,
           system.machine);
    return check_features() && check_programs() ? EXIT_OK : EXIT_FAILED;
}
