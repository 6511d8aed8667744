/* oneDNN's errors, warnings, checks and dispatch messages, from a library that prints none. */
#pragma once

#include "decode/plan.h"
#include "event/selection.h"
#include "runtimes/onednn/library.h"

#define MESSAGE_KEY "message" /* the native line, after its prefix */

/* The kinds of messages that this version has. */
uint64_t messages_kinds(const struct library *library);

/* The probe fires at every execution too, and thousands of times in a create. So -v 1 and -v 2,
 * which only imply errors and warnings, go without. */
void messages_plan(struct library *library, const struct selection *selection, struct plan *plan);

void message_decode(struct library *library, const struct onednn_message *message,
                    struct event *event);
