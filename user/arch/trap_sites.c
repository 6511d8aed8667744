#include "arch/trap_sites.h"

__attribute__((naked, noinline)) void emulated_site(void)
{
    __asm__("push %rax; pop %rax; ret");
}

__attribute__((naked, noinline)) void stepped_site(void)
{
    __asm__("ret");
}
