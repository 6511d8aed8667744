/* An input is a file of Inductor's cache: a wrapper, and then a kernel's source. */
#include "fuzz.h"

#include "runtimes/inductor/generated_code.h"

static void check_kernel(const char *name, const char *source, G_GNUC_UNUSED void *context)
{
    uint8_t uses[INDUCTOR_MAX_OBJECTS];

    g_assert(*name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")]);
    kernel_source_uses(source, uses);
    for (unsigned i = 0; i < INDUCTOR_MAX_OBJECTS; i++)
        g_assert(uses[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *wrapper = g_strndup((const char *)bytes, size), *file = g_strdup(wrapper);

    if (!wrapper)
        return 0;
    wrapper_visit_kernels(wrapper, check_kernel, NULL);
    check_kernel("unnamed", kernel_file_source(file), NULL);
    return 0;
}
