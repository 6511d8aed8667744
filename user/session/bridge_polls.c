#include "session/bridge_polls.h"

#include "base/clock.h"

#include <sys/uio.h>
#include <unistd.h>

#define TIMEOUT_NS (2 * NS_PER_SECOND)
#define RETRY_US 2000

/* What to add to an address in the file, to get its address in the process. */
static uint64_t load_bias(const struct elf_file *file, uint64_t code_start)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return code_start - (segment->p_vaddr & -(uint64_t)getpagesize());
    }
    return 0;
}

struct bridge_polls bridge_polls_in(pid_t pid, const struct source *bridge, uint64_t code_start)
{
    return (struct bridge_polls){pid, load_bias(bridge->file, code_start) + bridge->polls_address};
}

uint64_t bridge_polls_count(const struct bridge_polls *polls)
{
    uint64_t count = 0;

    process_vm_readv(polls->pid, &(struct iovec){&count, sizeof count}, 1,
                     &(struct iovec){GSIZE_TO_POINTER(polls->address), sizeof count}, 1, 0);
    return count;
}

/* It takes two polls, since the first may have started before the gates changed. */
bool bridge_has_acted(uint64_t earlier_count, uint64_t count)
{
    return count > earlier_count && count - earlier_count >= 2;
}

enum bridge_state bridge_polls_await(const struct bridge_polls *polls)
{
    const uint64_t first = bridge_polls_count(polls), deadline_ns = monotonic_ns() + TIMEOUT_NS;

    for (uint64_t count = first; count; count = bridge_polls_count(polls)) {
        if (bridge_has_acted(first, count))
            return BRIDGE_READY;
        if (monotonic_ns() > deadline_ns)
            return BRIDGE_STUCK;
        g_usleep(RETRY_US);
    }
    return BRIDGE_GONE;
}
