/* An input is a function's machine code, for everything that reads or interprets it. */
#include "fuzz.h"

#include "arch/explorer.h"
#include "arch/spills.h"
#include "arch/stored_result.h"

#define ADDRESS 0x10000

static struct elf_file *file_with_code(const uint8_t *code, size_t size)
{
    const struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
    } headers = {{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                  .e_type = ET_DYN,
                  .e_machine = EM_X86_64,
                  .e_phoff = sizeof headers.file,
                  .e_phentsize = sizeof headers.segment,
                  .e_phnum = 1},
                 {PT_LOAD, PF_R | PF_X, sizeof headers, ADDRESS, .p_filesz = size}};
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    g_byte_array_append(bytes, (const uint8_t *)&headers, sizeof headers);
    g_byte_array_append(bytes, code, size);
    return elf_file_open(memory_file(bytes->data, bytes->len), "code", NULL);
}

static void check_sites(const struct elf_file *file, size_t size, enum result_need need)
{
    g_auto(FunctionSites) sites = {0};

    if (!function_sites_find(file, ADDRESS, size, need, &sites))
        return;
    g_assert(sites.entry - ADDRESS < size);
    for (unsigned i = 0; i < sites.exits->len; i++) {
        const struct exit_site *exit = &g_array_index(sites.exits, struct exit_site, i);
        g_assert(exit->address - ADDRESS < size);
    }
}

static enum call_choice enter_or_skip(struct path *path, struct path_call *call,
                                      G_GNUC_UNUSED void *context)
{
    path_argument(path, call->number);
    return call->number % 2 ? CALL_SKIP : CALL_ENTER;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(ElfFile) file = file_with_code(bytes, size);
    g_autoptr(Evaluator) evaluator = evaluator_new(file);
    struct evaluation evaluation = {.arguments = {SCRATCH(0), ADDRESS, 1, SCRATCH(8), -1}};
    uint32_t depths[2];

    check_sites(file, size, RESULT_UNUSED);
    check_sites(file, size, RESULT_NEEDED);
    spills_find(file, ADDRESS, depths);
    stored_result_is_near(file, ADDRESS, 128, 8);
    evaluate(evaluator, ADDRESS, &evaluation);
    evaluation.skips_calls = true;
    evaluate(evaluator, ADDRESS, &evaluation);
    g_free(evaluate_name(evaluator, ADDRESS, 2));
    explore(evaluator, &(struct exploration){ADDRESS, evaluation.arguments, EVALUATOR_ARGUMENTS,
                                             .at_call = enter_or_skip});
    return 0;
}
