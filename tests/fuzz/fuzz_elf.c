/* An input is a file that a target maps. Every runtime examines it and plans its probes. */
#include "fuzz.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const int fd = memory_file(bytes, size);
    g_autofree char *path = path_of_descriptor(fd);
    g_autoptr(Catalog) catalog = catalog_new(NULL);

    plan_file(catalog, path);
    close(fd);
    return 0;
}
