/* An input is a file that a sampled process maps. Its code is given names and unwind rules, and a
 * stack of its own return addresses is unwound by them. */
#include "fuzz.h"

#include "arch/unwind.h"
#include "sampling/meanings.h"
#include "target/functions.h"

#define MAX_CODE_BYTES 1024
#define STACK_WORDS 512
#define STACK_ADDRESS 0x7000000

static struct frame_matcher *matcher;

static struct frame_rule find_rule(void *rules, uint64_t address, bool is_return)
{
    return (is_return ? frame_rule_before : frame_rule_at)(rules, address);
}

static void name_code(const struct elf_file *file, uint64_t start, uint64_t size)
{
    struct functions *functions = functions_read(file);
    struct meanings *meanings = meanings_new(matcher, file->path, file);

    for (uint64_t i = 0; i < size; i += 16) {
        g_autofree char *symbol = functions_name_at(functions, start + i);
        const char *name = meanings_find(meanings, symbol)->name;
        g_assert(g_utf8_validate(name, -1, NULL) && !strchr(name, '\n'));
    }
    meanings_free(meanings);
    functions_free(functions);
}

static void unwind_code(const struct elf_file *file, uint64_t start, uint64_t size)
{
    struct frame_rules *rules = frame_rules_read(file);
    uint64_t words[STACK_WORDS];
    struct native_frame frames[MAX_NATIVE_FRAMES];
    unsigned count = 0;

    for (uint64_t i = 0; i < size && count < STACK_WORDS; i++) {
        if (frame_rule_before(rules, start + i).cfa == CFA_UNKNOWN)
            continue;
        words[count] = STACK_ADDRESS + (count + 2) * sizeof *words; /* a saved frame pointer */
        words[count + 1] = start + i;
        count += 2;
    }
    g_autofree uint8_t *bytes = g_memdup2(words, count * sizeof *words);
    for (uint64_t i = 0; i < size; i += 64) {
        const struct stack_copy stack = {start + i,     STACK_ADDRESS, STACK_ADDRESS,
                                         STACK_ADDRESS, bytes,         count * sizeof *words};
        g_assert(unwind(&stack, find_rule, rules, frames) <= MAX_NATIVE_FRAMES);
    }
    frame_rules_free(rules);
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *argc, G_GNUC_UNUSED char ***argv)
{
    matcher = frame_matcher_new();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(ElfFile) file = elf_file_open(memory_file(bytes, size), "/input", NULL);
    const GElf_Shdr *code = file ? elf_section_named(file, ".text") : NULL;

    if (code) {
        name_code(file, code->sh_addr, MIN(code->sh_size, MAX_CODE_BYTES));
        unwind_code(file, code->sh_addr, MIN(code->sh_size, MAX_CODE_BYTES));
    }
    return 0;
}
