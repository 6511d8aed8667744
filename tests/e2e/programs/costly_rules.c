/* Waits in a function whose unwind rules have the directives in RULES. */
#include <stdio.h>
#include <unistd.h>

#ifndef RULES
#define RULES ""
#endif

int main(void)
{
    __asm__ volatile(RULES);
    puts("ready");
    fflush(stdout);
    for (;;)
        pause();
}
