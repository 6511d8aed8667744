/* Samples processes, and turns the records that come of it into events: see event/sample.h.
 *
 * The thread that reads the ring makes all calls. */
#pragma once

#include "event/stage.h"
#include "kernel/programs.h"

#include <sys/types.h>

/* Events go to `stages`. With `only_python`, other processes are left alone. */
struct sampler *sampler_new(struct programs *programs, struct stage *stages, uint32_t hz,
                            bool only_python);
void sampler_free(struct sampler *sampler);

/* Loads the programs, which sampler_add() would otherwise do when it first needs them. */
bool sampler_prepare(struct sampler *sampler, GError **error);

/* Starts to sample a process, unless that has been done. No error is set if it has ended. */
bool sampler_add(struct sampler *sampler, pid_t pid, GError **error);

/* The process has ended or called exec. Pid 0 is every process. */
void sampler_remove(struct sampler *sampler, pid_t pid);

/* Takes a RECORD_SAMPLE. */
void sampler_decode(struct sampler *sampler, const struct envelope *envelope);

/* Call it after reading. A few times a second it passes on the samples that are held, each
 * process's usage, and a gap for samples that were lost. */
void sampler_flush(struct sampler *sampler, uint64_t now_ns);
