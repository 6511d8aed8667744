/* Searches this program's own file. */
#include "arch/text_uses.h"

#include "target/symbols.h"

#include <fcntl.h>
#include <unit.h>

#define FUNCTION(name, code) \
    __asm__(".text\n.type " name ", @function\n" name ": .cfi_startproc\n" code \
            "\n.cfi_endproc\n.size " name ", . - " name "\n")

__asm__(".section .rodata\n"
        "rare_text: .string \"a rare text, and its end\"\n"
        "common_text: .string \"a common text\"\n");
FUNCTION("first", "nop; first_use: lea rare_text(%rip), %r9; lea common_text(%rip), %rsi;"
                  "first_again: lea rare_text(%rip), %rdi; ret");
FUNCTION("second", "lea common_text(%rip), %rax; ret");

/* Not constants, or this program's own uses of them would be found too. */
static char rare[] = "a rare text", common[] = "a common text", absent[] = "an absent text";

static void functions_are_found_by_their_texts(G_GNUC_UNUSED void **state)
{
    g_autoptr(ElfFile) file = elf_file_open(open("/proc/self/exe", O_RDONLY), "self", NULL);
    g_autoptr(Symbols) labels = symbols_find(file, SYMBOLS_ALL, (const char *[]){"first", NULL});
    g_autoptr(GPtrArray) uses = text_uses_find(file, (const char *[]){rare, common, absent}, 3);
    const GArray *of_rare = uses->pdata[0], *of_common = uses->pdata[1];

    assert_int_equal(of_rare->len, 2);
    assert_int_equal(g_array_index(of_rare, uint64_t, 0),
                     symbols_get(labels, "first_use")->address);
    assert_int_equal(g_array_index(of_rare, uint64_t, 1),
                     symbols_get(labels, "first_again")->address);
    assert_int_equal(text_uses_function(file, of_rare), symbols_function(labels, "first"));
    assert_int_equal(of_common->len, 2);
    assert_int_equal(text_uses_function(file, of_common), 0);
    assert_int_equal(text_uses_function(file, uses->pdata[2]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_found_by_their_texts)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
