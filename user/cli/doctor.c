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

/* Features aside, only the kernel's verifier can say whether it accepts a program. */
static bool check_programs(void)
{
    g_autoptr(GError) error = NULL;
    struct programs *programs = programs_new(&(struct tt_filter){0}, SMALLEST_RING, &error);
    bool all = programs;

    if (!programs)
        printf("MISSING  %s\n", error->message);
    for (const struct runtime *const *runtime = runtimes; programs && *runtime; runtime++) {
        if (!(*runtime)->bytecode)
            continue;
        if (programs_load(programs, *runtime, &error))
            printf("ok       BPF program tt_%s\n", (*runtime)->name);
        else
            printf("MISSING  %s\n", error->message);
        all &= !error;
        g_clear_error(&error);
    }
    g_clear_pointer(&programs, programs_free);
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
