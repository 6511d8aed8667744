/* Functions in the shapes that compilers emit, found in this program's own file. A label marks each
 * place where a site belongs. */
#include "arch/function_sites.h"

#include "common/shared.h"
#include "target/symbols.h"

#include <asm/ptrace.h>
#include <fcntl.h>
#include <unit.h>

#define BEGIN(name) ".type " name ", @function\n" name ": .cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
#define FUNCTION(name, code) __asm__(".text\n" BEGIN(name) code "\n" END(name))

FUNCTION("callee", "ret");
FUNCTION("guarded", "endbr64; guarded_entry: push %rbx; call callee; mov %eax, %ebx;"
                    "sub %fs:0x28, %rdx; guarded_check: jne 1f; mov %ebx, %eax; pop %rbx; ret;"
                    "1: call callee");
FUNCTION("computes", "push %rbx; call callee; test %eax, %eax; computes_branch: jne 1f; setne %al;"
                     "pop %rbx; computes_ret: ret; 1: ud2");
/* An operator delete, since a sanitized program defines free() itself. */
FUNCTION("frees", "push %rbx; call callee; test %rdi, %rdi; frees_branch: je 1f;"
                  "cmp %rsi, %rdi; je 1f; .weak _ZdlPvm; call _ZdlPvm@PLT; 1: pop %rbx; ret");
FUNCTION("may_free", "push %rbx; test %rsi, %rsi; may_free_early: jne 1f; call callee;"
                     "test %rdi, %rdi; may_free_branch: je 1f; may_free_call: call _ZdlPvm@PLT;"
                     "1: pop %rbx; ret");
FUNCTION("loops", "push %rbx; 1: call callee; test %rdi, %rdi; jne 1b;"
                  "loops_call: call _ZdlPvm@PLT; pop %rbx; ret");
FUNCTION("works_last", "push %rbx; test %rdi, %rdi; je 1f; call callee; 1: pop %rbx;"
                       "works_last_ret: ret");
FUNCTION("reloads", "push %rbx; test %rdi, %rdi; reloads_branch: je 1f; call callee;"
                    "reloads_move: mov %rbx, %rax; 1: pop %rbx; ret");
FUNCTION("split",
         "push %rbx; test %rdi, %rdi; split_branch: je split_cold; split_end: pop %rbx; ret");
FUNCTION("split_cold", "call callee; add $16, %rsp; split_return: jmp split_end");
FUNCTION("drops_arguments", "push %rbx; push $1; push $2; call callee; add $16, %rsp;"
                            "drops_arguments_jump: jmp drops_arguments_cold");
FUNCTION("drops_arguments_cold", "pop %rbx; ret");
FUNCTION("checks", "nop; test %rdi, %rdi; je checks_cold; checks_ret: ret");
FUNCTION("checks_cold", "push %rax; call callee");
FUNCTION("switches", "push %rbx; jmp *%rax; nop; test %eax, %eax; jne 1f; nop; 1: pop %rbx;"
                     "switches_ret: ret");
FUNCTION("delegates", "test %rdi, %rdi; je 1f; push %rbx; call callee; pop %rbx;"
                      "delegates_late: jmp callee; 1: delegates_early: js callee; ud2");
FUNCTION("trampoline", "mov (%rdi), %rax; jmp *%rax");
FUNCTION("garbled", "push %rbx; .byte 0x06, 0x07");

enum { IF_EQUAL = CONDITION_IF(4), IF_NOT_EQUAL = CONDITION_IF(5), IF_SIGN = CONDITION_IF(8) };

struct expected {
    const char *label;
    uint8_t condition;
};

static struct elf_file *file;

static uint64_t address_of(const char *label)
{
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_ALL, (const char *[]){label, NULL});

    assert_non_null(symbols_get(symbols, label));
    return symbols_get(symbols, label)->address;
}

/* Sizes come from the unwind tables. */
static struct function_sites sites_of(const char *name, enum result_need need)
{
    struct function_sites sites;

    assert_true(function_sites_find(file, address_of(name), 0, need, &sites));
    return sites;
}

static void check_sites(const GArray *sites, const struct expected *expected)
{
    unsigned count = 0;

    for (; expected[count].label; count++) {
        assert_true(count < sites->len);
        const struct exit_site *site = &g_array_index(sites, struct exit_site, count);
        assert_int_equal(site->address, address_of(expected[count].label));
        assert_int_equal(site->condition, expected[count].condition);
    }
    assert_int_equal(sites->len, count);
}

static void check_exits(const char *name, enum result_need need, const struct expected *expected)
{
    g_auto(FunctionSites) sites = sites_of(name, need);

    assert_false(sites.tail_calls);
    check_sites(sites.exits, expected);
}

#define LIST(...) ((const struct expected[]){__VA_ARGS__, {NULL, 0}})

TEST(stack_protector_is_the_exit)
{
    g_auto(FunctionSites) sites = sites_of("guarded", RESULT_NEEDED);

    assert_int_equal(sites.entry, address_of("guarded_entry"));
    check_sites(sites.exits, LIST({"guarded_check", IF_EQUAL}));
    assert_int_equal(g_array_index(sites.exits, struct exit_site, 0).result,
                     offsetof(struct pt_regs, rbx));
}

TEST(late_result_needs_the_ret)
{
    check_exits("computes", RESULT_UNUSED, LIST({"computes_branch", IF_EQUAL}));
    check_exits("computes", RESULT_NEEDED, LIST({"computes_ret", CONDITION_ALWAYS}));
}

TEST(only_freeing_may_follow_an_exit)
{
    check_exits("frees", RESULT_UNUSED, LIST({"frees_branch", CONDITION_ALWAYS}));
    check_exits("may_free", RESULT_UNUSED,
                LIST({"may_free_call", CONDITION_ALWAYS}, {"may_free_early", IF_NOT_EQUAL},
                     {"may_free_branch", IF_EQUAL}));
    check_exits("loops", RESULT_UNUSED, LIST({"loops_call", CONDITION_ALWAYS}));
    check_exits("works_last", RESULT_UNUSED, LIST({"works_last_ret", CONDITION_ALWAYS}));
    check_exits("reloads", RESULT_NEEDED,
                LIST({"reloads_move", CONDITION_ALWAYS}, {"reloads_branch", IF_EQUAL}));
}

TEST(cold_parts_are_followed)
{
    check_exits("split", RESULT_UNUSED,
                LIST({"split_branch", IF_NOT_EQUAL}, {"split_return", CONDITION_ALWAYS}));
    check_exits("checks", RESULT_UNUSED, LIST({"checks_ret", CONDITION_ALWAYS}));
    check_exits("drops_arguments", RESULT_UNUSED, LIST({"drops_arguments_jump", CONDITION_ALWAYS}));
}

TEST(jump_table_needs_the_ret)
{
    check_exits("switches", RESULT_UNUSED, LIST({"switches_ret", CONDITION_ALWAYS}));
}

TEST(tail_calls_are_listed)
{
    g_auto(FunctionSites) direct = sites_of("delegates", RESULT_UNUSED);
    g_auto(FunctionSites) indirect = sites_of("trampoline", RESULT_UNUSED);

    check_sites(direct.tail_exits,
                LIST({"delegates_late", CONDITION_ALWAYS}, {"delegates_early", IF_SIGN}));
    assert_true(direct.tail_calls && !direct.exits->len);
    assert_int_equal(g_array_index(direct.tail_exits, struct exit_site, 0).callee,
                     address_of("callee"));
    assert_int_equal(g_array_index(indirect.tail_exits, struct exit_site, 0).callee, 0);
}

TEST(bad_code_is_refused)
{
    g_auto(FunctionSites) garbled = {0}, inside = {0};

    assert_false(function_sites_find(file, address_of("garbled"), 0, RESULT_UNUSED, &garbled));
    assert_false(function_sites_find(file, address_of("guarded_check"), 0, RESULT_UNUSED, &inside));
}

TEST(names_are_found_by_either_end)
{
    const char *prefixes[] = {"drops_arguments_co", "drops_arguments_cow", "reloads_", NULL};
    g_autoptr(Symbols) starts = symbols_find(file, SYMBOLS_ALL, prefixes);
    g_autoptr(Symbols) ends = symbols_find_ending(file, SYMBOLS_ALL, "s_arguments_jump");
    g_autoptr(Symbols) exported = symbols_find(file, SYMBOLS_EXPORTED, prefixes);

    assert_int_equal(starts->all->len, 3);
    assert_true(symbols_get(starts, "drops_arguments_cold")->is_function);
    assert_int_equal(ends->all->len, 1);
    assert_false(symbols_get(ends, "drops_arguments_jump")->is_function);
    assert_int_equal(exported->all->len, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stack_protector_is_the_exit),
        cmocka_unit_test(late_result_needs_the_ret),
        cmocka_unit_test(only_freeing_may_follow_an_exit),
        cmocka_unit_test(cold_parts_are_followed),
        cmocka_unit_test(jump_table_needs_the_ret),
        cmocka_unit_test(tail_calls_are_listed),
        cmocka_unit_test(bad_code_is_refused),
        cmocka_unit_test(names_are_found_by_either_end),
    };
    g_autoptr(ElfFile) own = elf_file_open(open("/proc/self/exe", O_RDONLY), "self", NULL);

    file = own;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
