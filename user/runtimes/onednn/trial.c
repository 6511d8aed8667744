#include "runtimes/onednn/trial.h"

#include "arch/explorer.h"

#include <string.h>

#define STAND_IN_BYTES (1 << 20)
#define SMALLEST_OBJECT 17
#define LARGEST_OBJECT (1 << 16)

struct running {
    const struct library *library;
    struct trial *trial;
    bool has_returned;
};

static bool read_stand_in(uint64_t address, void *bytes, size_t size, G_GNUC_UNUSED void *context)
{
    const uint64_t value = address - NUMBERED < STAND_IN_BYTES ? address : 0;

    return address - NUMBERED < 2 * STAND_IN_BYTES && memcpy(bytes, &value, size);
}

/* A call whose first argument can only be a size allocates. */
static enum call_choice at_call(struct path *path, struct path_call *call, void *context)
{
    struct running *running = context;
    struct trial *trial = running->trial;
    const uint64_t first = path_argument(path, 0).value, second = path_argument(path, 1).value;

    if (first >= SMALLEST_OBJECT && first <= LARGEST_OBJECT) {
        trial->made_size = trial->made_size ? trial->made_size : first;
        call->result = (struct path_value){
            .is_known = true, .value = MADE + (first == trial->made_size ? 0 : STAND_IN_BYTES)};
        return CALL_SKIP;
    }
    if (trial->skips_setup && trial->made_size && first != MADE) {
        call->result.is_known = true;
        return CALL_SKIP;
    }
    /* _Rb_tree_insert_and_rebalance(left, node, parent, header) */
    if (!call->callee && second == MADE && path_argument(path, 3).value - GIVEN < TRIAL_BYTES)
        trial->map_header = path_argument(path, 3).value;
    if (second && elf_offset_of(running->library->file, second, PF_R))
        trial->text = second;
    return CALL_ENTER;
}

static void apply(uint8_t *bytes, uint64_t address, const struct path_store *store)
{
    const uint64_t offset = store->address - address;

    if (offset >= TRIAL_BYTES || store->size > TRIAL_BYTES - offset)
        return;
    memset(bytes + offset, 0, store->size);
    if (store->stored.is_known)
        memcpy(bytes + offset, &store->stored.value, store->size);
}

static bool at_return(struct path *path, struct path_value result, void *context)
{
    struct running *running = context;
    const GArray *stores = path_stores(path);

    if (running->trial->gives_status && (!result.is_known || (uint32_t)result.value))
        return false;
    memset(running->trial->made, 0, TRIAL_BYTES);
    memset(running->trial->given, 0, TRIAL_BYTES);
    for (unsigned i = 0; i < stores->len; i++) {
        apply(running->trial->given, GIVEN, &g_array_index(stores, struct path_store, i));
        apply(running->trial->made, MADE, &g_array_index(stores, struct path_store, i));
    }
    const uint32_t marker = running->trial->marker;
    running->has_returned = !marker ||
                            trial_find(running->trial->made, marker, sizeof marker, 0) >= 0 ||
                            trial_find(running->trial->given, marker, sizeof marker, 0) >= 0;
    return running->has_returned;
}

bool trial_run(const struct library *library, uint64_t function, struct trial *trial)
{
    struct running running = {library, .trial = trial};

    explore(library->evaluator, &(struct exploration){function, trial->arguments, TRIAL_ARGUMENTS,
                                                      .read = read_stand_in, .at_call = at_call,
                                                      .at_return = at_return, .context = &running});
    return running.has_returned;
}

int trial_find(const uint8_t bytes[TRIAL_BYTES], uint64_t value, size_t size, int nth)
{
    for (size_t offset = 0; offset < TRIAL_BYTES; offset += size)
        if (memcmp(bytes + offset, &value, size) == 0 && nth-- == 0)
            return (int)offset;
    return -1;
}
