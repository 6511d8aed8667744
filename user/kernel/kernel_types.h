/* For each program, libbpf would read and search all of the kernel's types again, which takes
 * longer than verifying most programs. So the few types that they use are copied out once. */
#pragma once

/* The descriptor of a BTF file for btf_custom_path, or -1. */
int kernel_types_extract(void);
