/* Usage: empty_uprobe PID FILE FUNCTION
 * Holds a program that does nothing on a function, attached as the tracer attaches its own. */
#include "decode/plan.h"
#include "kernel/features.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>

static bool attach(pid_t pid, const struct elf_file *file, const char *function, GError **error)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = feature_uprobe_multi() ? ATTACH_UPROBE_MULTI : 0);
    const int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "tt_empty", "Dual BSD/GPL", nothing,
                                      G_N_ELEMENTS(nothing), &options);
    g_autofree struct symbol *symbol = symbol_find(file, SYMBOLS_ALL, function);
    struct link_set links = {0};
    struct plan plan;

    plan_init(&plan, file);
    return (symbol && plan_add(&plan, SITES_ALWAYS, symbol->address, 0, (union cookie){0}, NULL) &&
            links_attach(&links, program, file, plan.sites[SITES_ALWAYS], 0, pid) == 0) ||
           fail(error, "cannot attach to %s", function);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;

    if (argc != 4)
        return EXIT_USAGE;
    g_autoptr(ElfFile) file = elf_file_open(open(argv[2], O_RDONLY), argv[2], &error);
    if (!file || !attach((pid_t)strtol(argv[1], NULL, 10), file, argv[3], &error))
        return report_failure(error);
    puts("ready");
    fflush(stdout);
    getchar();
    return EXIT_OK;
}
