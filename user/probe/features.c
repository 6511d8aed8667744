#include "probe/features.h"

#include "probe/links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#define SYSCALL_UPROBE 336

/* A program that returns 0. */
static int load_empty_program(uint32_t flags, enum bpf_attach_type attach_type)
{
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                    {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = flags,
                .expected_attach_type = attach_type);

    return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "tt_feature", "Dual BSD/GPL", code,
                         G_N_ELEMENTS(code), &options);
}

static int try_loading(uint32_t flags)
{
    const int program = load_empty_program(flags, 0);

    return program < 0 ? program : close(program);
}

static bool has_rights(void)
{
    return try_loading(0) != -EPERM;
}

static bool has_uprobes(void)
{
    return try_loading(0) == 0 && (feature_uprobe_multi() || access(UPROBE_PMU_TYPE, R_OK) == 0);
}

static bool has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static bool has_sleepable_uprobes(void)
{
    return try_loading(BPF_F_SLEEPABLE) == 0;
}

static bool has_ring_buffer(void)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_ringbuf_reserve_dynptr, NULL) > 0;
}

/* With the links at all (Linux 6.6), a directory is refused as EBADF. The change that made the pid
 * filter cover all threads (6.10, 6.6.35) also began to refuse a negative pid first, as EINVAL. */
static void *try_uprobe_multi(G_GNUC_UNUSED void *unused)
{
    const int program = load_empty_program(0, ATTACH_UPROBE_MULTI);
    const uint64_t offset = 0;
    struct multi_link link = {.path = "/", .offsets = &offset, .count = 1};

    if (program < 0)
        return NULL;
    const bool exists = link_create_multi(program, &link) == -EBADF;
    link.pid = -1;
    const bool filters_processes = exists && link_create_multi(program, &link) == -EINVAL;
    close(program);
    return GINT_TO_POINTER(filters_processes);
}

bool feature_uprobe_multi(void)
{
    static GOnce once = G_ONCE_INIT;

    /* Such variables let tests take the paths of older kernels. */
    return !g_getenv("TENSORTRACE_NO_UPROBE_MULTI") && g_once(&once, try_uprobe_multi, NULL);
}

/* Called from outside a probe, it fails: with ENXIO where only 5-byte nops are rewritten, in a way
 * that is unsafe, and with EPROTO since they became 10 bytes. */
bool feature_uprobe_syscall(void)
{
    return !g_getenv("TENSORTRACE_NO_UPROBE_SYSCALL") && syscall(SYSCALL_UPROBE) < 0 &&
           errno == EPROTO;
}

const struct feature features[] = {
    {"the rights to load BPF programs", "run with sudo", has_rights, true, false},
    {"uprobes for BPF", "use a kernel built with CONFIG_UPROBE_EVENTS and CONFIG_BPF_EVENTS",
     has_uprobes, true, true},
    {"kernel type information (BTF)", "use a kernel built with CONFIG_DEBUG_INFO_BTF", has_btf,
     true, false},
    {"ring buffer records of any size", "use Linux 6.0 or later", has_ring_buffer, true, true},
    {"sleepable uprobes", "use Linux 6.0 or later", has_sleepable_uprobes, true, true},
    {"uprobe_multi links", "before Linux 6.10 or 6.6.35, large libraries are traced in part",
     feature_uprobe_multi, false, true},
    {"uprobes as system calls", "a span of tensortrace.h costs a little more",
     feature_uprobe_syscall, false, false},
    {0},
};

bool features_require(GError **error)
{
    for (const struct feature *feature = features; feature->name; feature++)
        if (feature->essential && !feature->present())
            return fail(error, "tracing needs %s; %s", feature->name, feature->remedy);
    return true;
}
