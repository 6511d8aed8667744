/* Spins in code that has no unwind rules, below calls that have them: `assembly` or `generated`. Or
 * waits at the bottom of a `deep` recursion. Each request lasts for ever. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A weak function is neither inlined nor cloned under another name. */
#define CALLER __attribute__((weak))

/* It wrecks the frame pointer, and leaves room below it in which stale calls remain. */
__asm__(".type kernel, @function\n"
        "kernel: push %rbp; xor %ebp, %ebp; sub $4096, %rsp; 1: jmp 1b\n"
        ".size kernel, . - kernel\n"
        "kernel_end:");
void kernel(void);
extern const char kernel_end[];

static volatile int depth;

CALLER void stale(int calls)
{
    if (calls)
        stale(calls - 1);
    depth++;
}

CALLER void inner(void (*code)(void))
{
    stale(100);
    code();
    depth++;
}

/* A frame of unknown size needs its frame pointer. */
CALLER void middle(void (*code)(void))
{
    volatile char *room = __builtin_alloca(depth + 100);

    inner(code);
    *room = 0;
}

CALLER void outer(void (*code)(void))
{
    middle(code);
    depth++;
}

CALLER void recurse(int calls)
{
    if (calls)
        recurse(calls - 1);
    else
        pause();
    depth++;
}

int main(void)
{
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char request[32] = "";

    memcpy(copy, (const void *)kernel, kernel_end - (const char *)kernel);
    puts("ready");
    fflush(stdout);
    if (!fgets(request, sizeof request, stdin))
        return 1;
    if (*request == 'd')
        recurse(1000);
    outer(*request == 'g' ? (void (*)(void))copy : kernel);
    return 0;
}
