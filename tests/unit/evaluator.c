/* The evaluator reads this very program, and the processor is the reference. */
#include "arch/evaluator.h"
#include "target/symbols.h"

#include <fcntl.h>
#include <string.h>
#include <unit.h>

#define SAMPLE __attribute__((noinline, used))

static struct elf_file *self;
static struct evaluator *evaluator;
static int global;

SAMPLE uint64_t sample_arithmetic(uint64_t a, uint64_t b)
{
    return ((a + b * 37) ^ ~(a >> 7)) - (uint64_t)((int64_t)b >> (a & 31)) +
           (int8_t)a * (uint16_t)b;
}

SAMPLE uint64_t sample_comparisons(uint64_t a, uint64_t b)
{
    return (a < b) | ((int64_t)a < (int64_t)b) << 1 | ((int32_t)a >= (int32_t)b) << 2 |
           ((uint8_t)a > (uint8_t)b) << 3 | ((int16_t)a <= (int16_t)b) << 4 | (a == -b) << 5;
}

SAMPLE uint64_t sample_wide_product(uint64_t a, uint64_t b)
{
    const __int128_t product = (__int128_t)(int64_t)a * (int64_t)b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

SAMPLE uint64_t sample_calls(uint64_t a, uint64_t b)
{
    uint64_t sum = 0;

    for (uint64_t i = 0; i < (a & 7); i++)
        sum += (int32_t)a > (int32_t)b ? sample_arithmetic(i, b) : sample_comparisons(a, sum);
    return sum;
}

static uint64_t (*const samples[])(uint64_t, uint64_t) = {sample_arithmetic, sample_comparisons,
                                                          sample_calls};

SAMPLE uint64_t sample_indirect(uint64_t a, uint64_t b)
{
    return samples[a & 1](a, b) + samples[1 + (b & 1)](b, a);
}

SAMPLE const char *sample_name(int value)
{
    return value == 1 ? "one" : value == 2 ? "two" : NULL;
}

SAMPLE void sample_getter(const int64_t *object, int64_t *out)
{
    *out = object[5];
}

SAMPLE void sample_write(void)
{
    *(volatile int *)&global = 1;
}

SAMPLE void sample_loop(void)
{
    for (;;)
        __asm__ volatile("");
}

SAMPLE size_t sample_import(const char *text)
{
    return strlen(text);
}

SAMPLE size_t sample_after_import(const char *text)
{
    return strlen(text) + (size_t)text;
}

static uint64_t address_of(const char *name)
{
    g_autofree struct symbol *symbol = symbol_find(self, SYMBOLS_ALL, name);

    return symbol->address;
}

TEST(it_computes_what_the_processor_does)
{
    static const uint64_t values[] = {0,         1,         5,          0x7f,
                                      0x80,      0xffff,    0x7fffffff, 0x80000003,
                                      INT64_MAX, INT64_MIN, UINT64_MAX, 0x123456789abcdef};
    static const struct {
        const char *name;
        uint64_t (*run)(uint64_t, uint64_t);
    } functions[] = {{"sample_arithmetic", sample_arithmetic},
                     {"sample_comparisons", sample_comparisons},
                     {"sample_wide_product", sample_wide_product},
                     {"sample_calls", sample_calls},
                     {"sample_indirect", sample_indirect}};

    for (size_t f = 0; f < G_N_ELEMENTS(functions); f++) {
        const uint64_t address = address_of(functions[f].name);
        for (size_t i = 0; i < G_N_ELEMENTS(values) * G_N_ELEMENTS(values); i++) {
            const uint64_t a = values[i / G_N_ELEMENTS(values)],
                           b = values[i % G_N_ELEMENTS(values)];
            struct evaluation call = {.arguments = {a, b}};
            assert_true(evaluate(evaluator, address, &call));
            assert_int_equal(call.result, functions[f].run(a, b));
        }
    }
}

static bool read_own_address(uint64_t address, void *bytes, size_t size,
                             G_GNUC_UNUSED void *context)
{
    return memcpy(bytes, &address, size);
}

TEST(it_gives_names_and_offsets)
{
    g_autofree char *name = evaluate_name(evaluator, address_of("sample_name"), 2);
    struct evaluation call = {.arguments = {1000, SCRATCH(3)}, .read = read_own_address};

    assert_string_equal(name, "two");
    assert_null(evaluate_name(evaluator, address_of("sample_name"), 3));
    assert_true(evaluate(evaluator, address_of("sample_getter"), &call));
    assert_int_equal(call.scratch[3], 1040);
}

TEST(it_refuses_effects_imports_and_endless_loops)
{
    static const char *const names[] = {"sample_write", "sample_loop", "sample_import"};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_false(evaluate(evaluator, address_of(names[i]),
                              &(struct evaluation){.arguments = {SCRATCH(0)}}));
    assert_false(evaluate(evaluator, 0, &(struct evaluation){0}));
    assert_int_equal(global, 0);
}

TEST(it_can_skip_calls)
{
    struct evaluation call = {.arguments = {1000}, .skips_calls = true};

    assert_true(evaluate(evaluator, address_of("sample_after_import"), &call));
    assert_int_equal(call.result, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_computes_what_the_processor_does),
        cmocka_unit_test(it_gives_names_and_offsets),
        cmocka_unit_test(it_refuses_effects_imports_and_endless_loops),
        cmocka_unit_test(it_can_skip_calls),
    };

    self = elf_file_open(open("/proc/self/exe", O_RDONLY), "self", NULL);
    evaluator = evaluator_new(self);
    return cmocka_run_group_tests_name("evaluator", tests, NULL, NULL);
}
