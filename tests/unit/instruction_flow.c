#include "arch/instruction_flow.h"

#include "unit.h"

/* Each test decodes alike bytes more than once, since earlier instructions are remembered. */
static struct instruction_flow steps[16];

#define DECODE(address, text) \
    instruction_flow_decode((const uint8_t *)(text), sizeof(text) - 1, address, steps)

TEST(instructions_that_begin_alike_keep_their_own_flow_and_length)
{
    for (int round = 0; round < 2; round++) {
        assert_int_equal(DECODE(0, "\x2e\x2e\x2e\x2e\x90"), 1);
        assert_int_equal(steps[0].flow, INSN_STRAIGHT);
        assert_int_equal(DECODE(0, "\x2e\x2e\x2e\x2e\xff\xe0\xc3"), 2);
        assert_int_equal(steps[0].flow, INSN_INDIRECT);
        assert_int_equal(steps[1].address, 6);
    }
}

TEST(a_known_instruction_that_is_cut_short_is_refused)
{
    static const uint8_t move[] = {0xb8, 1, 2, 3, 4};

    assert_int_equal(instruction_flow_decode(move, sizeof move, 0, steps), 1);
    assert_int_equal(instruction_flow_decode(move, sizeof move - 1, 0, steps), 0);
}

TEST(the_same_branch_has_a_target_of_its_own_at_each_address)
{
    for (uint64_t address = 0x1000; address <= 0x2000; address += 0x1000) {
        assert_int_equal(DECODE(address, "\x48\x0f\x44\xc1\x75\x10"), 2);
        assert_int_equal(steps[0].condition, 4);
        assert_int_equal(steps[1].flow, INSN_BRANCH);
        assert_int_equal(steps[1].target, address + 0x16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_that_begin_alike_keep_their_own_flow_and_length),
        cmocka_unit_test(a_known_instruction_that_is_cut_short_is_refused),
        cmocka_unit_test(the_same_branch_has_a_target_of_its_own_at_each_address)};

    return cmocka_run_group_tests_name("instruction_flow", tests, NULL, NULL);
}
