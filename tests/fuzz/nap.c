/* For stacks_job.py: a call that lasts until it has surely been sampled. */
#include <unistd.h>

void nap(void)
{
    usleep(300000);
}
