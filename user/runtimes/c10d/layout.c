#include "runtimes/c10d/layout.h"

#include "arch/evaluator.h"
#include "target/symbols.h"

#include <string.h>

#define GROUP_TYPE "_ZTIN4c10d16ProcessGroupGlooE"
#define NEXT_TAG GLOO_GROUP "7nextTagEv"
#define NAME_GETTER "_ZNK4c10d12ProcessGroup12getGroupName"

#define GROUP UINT64_C(0x7e0000000000)
#define GROUP_BYTES 4096
#define MAX_TYPE_NAME 128

enum { SOME_RANK = 0x1234, SOME_SIZE = 0x5678 };

/* That of ProcessGroup until 2.0, and of Backend since. A type's third word points to its base, and
 * its second to its name, such as N4c10d7BackendE. */
static uint64_t base_constructor(const struct elf_file *file, struct pointers *pointers,
                                 const struct symbol *type)
{
    uint64_t base = 0, text = 0;
    g_autofree char *name = type && pointers_read(pointers, type->address + 16, &base) &&
                                    pointers_read(pointers, base + 8, &text)
                                ? elf_read_string(file, text, MAX_TYPE_NAME)
                                : NULL;

    if (!name || !g_str_has_suffix(name, "E"))
        return 0;
    g_autofree char *mangled = g_strdup_printf("_Z%.*sC2Eii", (int)strlen(name) - 1, name);
    g_autofree struct symbol *constructor = symbol_find(file, SYMBOLS_EXPORTED, mangled);
    return constructor ? constructor->address : 0;
}

/* The constructor stores its arguments before its first call, at which the evaluation stops. */
static void learn_rank_and_size(struct evaluator *evaluator, uint64_t constructor,
                                struct group_layout *layout)
{
    struct evaluation evaluation = {.arguments = {SCRATCH(0), SOME_RANK, SOME_SIZE}};
    uint32_t fields[2 * SCRATCH_WORDS];

    evaluate(evaluator, constructor, &evaluation);
    memcpy(fields, evaluation.scratch, sizeof fields);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        layout->rank = fields[i] == SOME_RANK ? i * sizeof *fields : layout->rank;
        layout->size = fields[i] == SOME_SIZE ? i * sizeof *fields : layout->size;
    }
}

/* No flag is 0 and no vector is empty, which passes the check that the group is initialised. The
 * counter is the only field of 32 bits that nextTag() reads. */
static bool read_group(uint64_t address, void *bytes, size_t size, void *context)
{
    struct group_layout *layout = context;
    const uint64_t value = address | 1;

    if (address - GROUP >= GROUP_BYTES || size > sizeof value)
        return false;
    memcpy(bytes, &value, size);
    if (size == sizeof(uint32_t))
        layout->counter = address - GROUP;
    return true;
}

/* The name follows the rank, the size and a level of debugging. Whoever reads it must check that a
 * string is there. */
static void learn_name(const struct symbols *symbols, struct group_layout *layout)
{
    layout->old_strings = symbols_get(symbols, NAME_GETTER "Ev");
    if (layout->old_strings || symbols_get(symbols, NAME_GETTER "B5cxx11Ev"))
        layout->name = layout->rank + 16;
}

bool group_layout_learn(const struct elf_file *file, struct group_layout *layout, GError **error)
{
    g_autoptr(Symbols) symbols = symbols_find(
        file, SYMBOLS_EXPORTED, (const char *[]){GROUP_TYPE, NEXT_TAG, NAME_GETTER, NULL});
    g_autoptr(Evaluator) evaluator = evaluator_new(file);

    *layout = (struct group_layout){0};
    learn_rank_and_size(
        evaluator,
        base_constructor(file, evaluator_pointers(evaluator), symbols_get(symbols, GROUP_TYPE)),
        layout);
    if (!layout->rank || !layout->size)
        return fail(error, "a process group's constructor does not show where its rank is");
    evaluate(evaluator, symbols_function(symbols, NEXT_TAG),
             &(struct evaluation){{GROUP}, read_group, .context = layout});
    if (layout->counter <= layout->size)
        return fail(error, "ProcessGroupGloo::nextTag does not show where collectives are counted");
    learn_name(symbols, layout);
    return true;
}
