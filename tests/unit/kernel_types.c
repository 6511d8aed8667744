#include "kernel/kernel_types.h"

#include <bpf/btf.h>
#include <glib.h>
#include <unistd.h>

#include "unit.h"

static const struct btf_type *struct_named(const struct btf *types, const char *name)
{
    const int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);

    assert_true(id > 0);
    return btf__type_by_id(types, id);
}

static void assert_same_layout(const struct btf *ours, const struct btf *kernel, const char *name)
{
    const struct btf_type *copy = struct_named(ours, name), *original = struct_named(kernel, name);

    assert_int_equal(copy->size, original->size);
    assert_int_equal(btf_vlen(copy), btf_vlen(original));
    for (unsigned i = 0; i < btf_vlen(copy); i++) {
        const struct btf_member *a = &btf_members(copy)[i], *b = &btf_members(original)[i];
        assert_string_equal(btf__name_by_offset(ours, a->name_off),
                            btf__name_by_offset(kernel, b->name_off));
        assert_int_equal(a->offset, b->offset);
        assert_int_equal(btf__resolve_size(ours, a->type), btf__resolve_size(kernel, b->type));
    }
}

TEST(a_small_part_of_the_types_keeps_the_kernels_layouts)
{
    const int fd = kernel_types_extract();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct btf *ours = btf__parse_raw(path), *kernel = btf__load_vmlinux_btf();

    assert_non_null(ours);
    assert_true(btf__type_cnt(ours) < btf__type_cnt(kernel) / 20);
    assert_same_layout(ours, kernel, "task_struct");
    assert_same_layout(ours, kernel, "upid"); /* which only an array embeds */
    btf__free(ours);
    btf__free(kernel);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_part_of_the_types_keeps_the_kernels_layouts)};

    return cmocka_run_group_tests_name("kernel_types", tests, NULL, NULL);
}
