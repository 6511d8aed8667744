/* Calls in the shapes that compilers emit, found in this program's own file. */
#include "arch/virtual_call.h"

#include "common/shared.h"
#include "target/symbols.h"

#include <asm/ptrace.h>
#include <fcntl.h>
#include <unit.h>

#define FUNCTION(name, code) \
    __asm__(".text\n.type " name ", @function\n" name ": .cfi_startproc\n" code \
            "\n.cfi_endproc\n.size " name ", . - " name "\n")

#define ARGUMENTS "lea 32(%rsp), %rdi; lea 64(%rsp), %rdx;"

FUNCTION("helper", "ret");
FUNCTION("spills", "push %rbx; lea 64(%rsp), %rax; mov %rax, 8(%rsp); lea 32(%rsp), %r12;"
                   "test %esi, %esi; spills_branch: jne 2f;"
                   "1: mov 8(%rsp), %rdx; mov %r12, %rdi; call *16(%rax);"
                   "spills_return: mov 32(%rsp), %rsi; movq $0, 32(%rsp); spills_next: call helper;"
                   "mov %rbx, %rdi; call *16(%rax); pop %rbx; ret;"
                   "2: call helper; spills_jump: jmp 1b");
FUNCTION("builds_late", "push %rbp; .cfi_def_cfa_offset 16; mov %rsp, %rbp;"
                        ".cfi_def_cfa_register %rbp; test %esi, %esi; jne 1f;"
                        "lea -16(%rbp), %rdi; lea -128(%rbp), %rdx; mov %rsi, -112(%rbp);"
                        "builds_late_call: call *16(%rax);"
                        "builds_late_return: movq $0, -16(%rbp); call helper; 1: leave; ret");
FUNCTION("twice", "push %rbx;" ARGUMENTS "call *16(%rax);" ARGUMENTS "call *16(%rax); ud2");

static struct elf_file *file;

static uint64_t address_of(const char *label)
{
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_ALL, (const char *[]){label, NULL});

    return symbols_get(symbols, label)->address;
}

static void assert_before(const struct virtual_call *call, unsigned index, const char *label,
                          uint8_t condition)
{
    const struct exit_site *site = &g_array_index(call->before.exits, struct exit_site, index);

    assert_int_equal(site->address, address_of(label));
    assert_int_equal(site->condition, condition);
}

TEST(jumps_and_a_direct_call_stand_in)
{
    struct virtual_call call;

    assert_true(virtual_call_find(file, address_of("spills"), 2, &call));
    assert_int_equal(call.result.offset, 32);
    assert_int_equal(call.argument.offset, 64);
    assert_false(call.argument.is_from_frame_pointer);
    assert_int_equal(call.before.exits->len, 2);
    assert_before(&call, 0, "spills_branch", CONDITION_IF(4));
    assert_before(&call, 1, "spills_jump", CONDITION_ALWAYS);
    assert_int_equal(call.return_address, address_of("spills_return"));
    assert_int_equal(call.after.address, address_of("spills_next"));
    assert_int_equal(call.after.result, offsetof(struct pt_regs, rsi));
    virtual_call_clear(&call);
}

TEST(a_late_argument_and_a_lost_result_need_the_call_itself)
{
    struct virtual_call call;

    assert_true(virtual_call_find(file, address_of("builds_late"), 2, &call));
    assert_true(call.argument.is_from_frame_pointer && call.argument.offset == -128);
    assert_int_equal(call.before.exits->len, 1);
    assert_before(&call, 0, "builds_late_call", CONDITION_ALWAYS);
    assert_int_equal(call.after.address, address_of("builds_late_return"));
    assert_int_equal(call.after.result, NO_RESULT_REGISTER);
    virtual_call_clear(&call);
}

TEST(two_calls_or_none_are_refused)
{
    struct virtual_call call;

    for (unsigned slot = 2; slot <= 3; slot++) {
        assert_false(virtual_call_find(file, address_of("twice"), slot, &call));
        virtual_call_clear(&call);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jumps_and_a_direct_call_stand_in),
        cmocka_unit_test(a_late_argument_and_a_lost_result_need_the_call_itself),
        cmocka_unit_test(two_calls_or_none_are_refused),
    };
    g_autoptr(ElfFile) own = elf_file_open(open("/proc/self/exe", O_RDONLY), "self", NULL);

    file = own;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
