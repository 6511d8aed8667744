#include "runtimes/onednn/storage.h"

#include <string.h>

#define OBJECT_BYTES (UINT64_C(1) << 20)
#define STAND_IN(object) (FAKE_DESCRIPTOR + (object)*OBJECT_BYTES)

enum { MEMORY, STORAGES, STORAGE, DATA };

/* Each pointer of the memory object leads to the storage, or to the place of the same offset in the
 * list. So a std::vector there has one item. */
static bool read_stand_in(uint64_t address, void *bytes, size_t size, void *context)
{
    struct tt_onednn_layout *layout = context;
    const uint64_t object = (address - FAKE_DESCRIPTOR) / OBJECT_BYTES;
    const uint32_t offset = address % OBJECT_BYTES;
    uint64_t value = 0;

    if (object >= DATA || size > sizeof value)
        return false;
    if (size == sizeof value && object == MEMORY && layout->has_many_storages) {
        value = STAND_IN(STORAGES) + offset;
    } else if (size == sizeof value && object != STORAGE) {
        layout->memory_storage = offset;
        value = STAND_IN(STORAGE);
    } else if (size == sizeof value) {
        layout->storage_data = offset;
        value = offset ? STAND_IN(DATA) : layout->host_storage_vtable;
    }
    return memcpy(bytes, &value, size);
}

bool storage_learn(struct library *library)
{
    struct tt_onednn_layout *layout = &library->layout;
    const uint64_t getter = library_function(library, "dnnl_memory_get_data_handle")
                                ?: library_function(library, "dnnl_memory_get_data_handle_v2");

    layout->execute = library_function(library, "dnnl_primitive_execute");
    layout->host_storage_vtable = pointers_find_vtable(evaluator_pointers(library->evaluator),
                                                       "N4dnnl4impl3cpu20cpu_memory_storage_tE");
    for (int many = 0; many <= 1 && layout->host_storage_vtable && layout->memory_md; many++) {
        struct evaluation call = {
            .arguments = {STAND_IN(MEMORY), SCRATCH(0)}, .read = read_stand_in, .context = layout};
        layout->has_many_storages = many;
        if (evaluate(library->evaluator, getter, &call) && call.scratch[0] == STAND_IN(DATA))
            return true;
    }
    layout->storage_data = 0;
    return false;
}
