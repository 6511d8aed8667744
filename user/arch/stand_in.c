#include "arch/stand_in.h"

#include <string.h>

void stand_in_set(struct stand_in *objects, unsigned object, uint32_t offset, uint64_t value)
{
    g_assert(objects->field_count < G_N_ELEMENTS(objects->fields));
    objects->fields[objects->field_count].address = ADDRESS_OF(object) + offset;
    objects->fields[objects->field_count++].value = value;
}

static void note_read(struct stand_in *objects, uint64_t address, size_t size)
{
    for (unsigned i = 0; i < objects->read_count; i++)
        if (objects->reads[i].address == address)
            return;
    if (objects->read_count == G_N_ELEMENTS(objects->reads))
        return;
    objects->reads[objects->read_count].address = address;
    objects->reads[objects->read_count++].size = size;
}

static uint64_t value_at(const struct stand_in *objects, uint64_t address, size_t size)
{
    const unsigned target = objects->points_to[address / ADDRESS_OF(1)];

    for (unsigned i = objects->field_count; i-- > 0;)
        if (objects->fields[i].address == address)
            return objects->fields[i].value;
    return size < sizeof(uint64_t) ? 0 : ADDRESS_OF(target ?: MAX_OBJECTS);
}

/* NO_OBJECT is what a register that was never set points to. */
static bool read_object(uint64_t address, void *bytes, size_t size, void *context)
{
    struct stand_in *objects = context;

    if (address >= ADDRESS_OF(MAX_OBJECTS) || address % ADDRESS_OF(1) >= OBJECT_BYTES)
        return false;
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        const size_t part = MIN(size - done, sizeof(uint64_t));
        const uint64_t value = value_at(objects, address + done, part);
        note_read(objects, address + done, part);
        memcpy((char *)bytes + done, &value, part);
    }
    return true;
}

bool stand_in_run(struct stand_in *objects, uint64_t function, struct evaluation *evaluation)
{
    objects->read_count = 0;
    evaluation->read = read_object;
    evaluation->context = objects;
    return evaluate(objects->evaluator, function, evaluation);
}

uint32_t stand_in_read(const struct stand_in *objects, unsigned object, size_t size, unsigned nth)
{
    for (unsigned i = 0; i < objects->read_count; i++) {
        const uint64_t offset = objects->reads[i].address - ADDRESS_OF(object);
        if (offset < OBJECT_BYTES && objects->reads[i].size == size && !nth--)
            return offset;
    }
    return NOT_READ;
}
