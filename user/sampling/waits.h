/* What a blocked thread waits for, from the system call that it is in. */
#pragma once

#include "context/interpreter.h"
#include "tracer/samples.h"

/* A text for WAIT_KEY. `python` has the addresses that it has in the thread's process. */
const char *wait_of(const struct tt_sample *sample, const struct interpreter *python);
