#include "event/scans.h"

#include "event/elements.h"

#include <fnmatch.h>
#include <string.h>

const char *const sought_names[] = {
    [FIND_NOTHING] = "", [FIND_NAN] = "nan", [FIND_INF] = "inf", NULL};

/* Block-quantised types are not among these, since they have floating-point scales. */
#define INTEGER_TYPES "@([iu][0-9]*|q[iu]*|bits*|bool|ptr)"

bool scans_need(const struct tensor *tensor)
{
    for (int i = 0; i < tensor->rank; i++)
        if (!tensor->shape[i])
            return false;
    return !tensor->blank && (scan_knows(dtype_by_name(tensor->dtype)) ||
                              fnmatch(INTEGER_TYPES, tensor->dtype, FNM_EXTMATCH) != 0);
}

enum scan_state scans_obstacle(const struct tensor *tensor)
{
    if (strcmp(tensor->device, "cpu") != 0)
        return SCAN_ON_DEVICE;
    return scan_knows(dtype_by_name(tensor->dtype)) ? SCAN_NONE : SCAN_UNKNOWN_TYPE;
}

void scans_assign(struct tensor *tensor, const struct scan *sent)
{
    if (scans_obstacle(tensor))
        return;
    if (elements_obstacle(tensor))
        tensor->scan.state = SCAN_UNREADABLE;
    else
        tensor->scan = sent ? *sent : (struct scan){.state = SCAN_LOST};
}

void scans_mark_overwritten(struct event *event)
{
    struct tensor *end = event->tensors + event->tensor_count;

    for (struct tensor *input = event->tensors; input < end && input->role == TENSOR_IN; input++)
        for (const struct tensor *output = input + 1; output < end; output++)
            input->overwritten |= output->role == TENSOR_OUT &&
                                  input->scan.start < output->scan.end &&
                                  output->scan.start < input->scan.end;
}
