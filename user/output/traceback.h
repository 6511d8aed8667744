/* A finding as a Python traceback, for terminals. */
#pragma once

#include "event/event.h"

/* Appends nothing unless the finding has a stack or an autograd node. */
void traceback_append(GString *out, const struct event *finding);
