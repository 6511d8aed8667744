/* Samples a thread that is running, from the interrupt of a timer that counts its time on a core.
 */
#include "tracer/samples.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct tt_sketch);
} tt_cpu_sketches SEC(".maps");

static __always_inline bool read_thread(const struct sampling *sampling __attribute__((unused)),
                                        void *to, uint32_t size, uint64_t address)
{
    return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

SEC("perf_event")
int tt_running(void *context __attribute__((unused)))
{
    struct sampling sampling = {.task = bpf_get_current_task_btf(),
                                .sketch = bpf_map_lookup_elem(&tt_cpu_sketches, &(uint32_t){0})};

    if (!sample_begin(&sampling, THREAD_RUNNING))
        return 0;
    sample_thread(&sampling);
    if (sample_write(&sampling))
        sample_submit(&sampling);
    return 0;
}
