/* Events where little is allowed: in a signal handler, and on a small stack. Built twice: with
 * -DLIBRARY, and as the program that loads that library from the path in $PLUG_IN. Without that
 * variable it uses its own copy of the events. */
#define _GNU_SOURCE 1
#include <tensortrace.h>

#include <signal.h>

static const int64_t shape[] = {2, 3};

static inline void operate(void)
{
    struct tt_span span = TT_BEGIN(TT_MATMUL, "span");
    TT_END(&span, tt_input(TT_F32, NULL, 2, shape), tt_attr("key", "text"));
}

void span(void)
{
    operate();
}

void batch(void)
{
    TT_BATCH_BEGIN();
    operate();
    operate();
    TT_BATCH_END();
}

void begin_batch(void)
{
    TT_BATCH_BEGIN();
}

void message(void)
{
    TT_WARN(TT_MATMUL, "%s is %d", "k", 1);
}

void real_message(void)
{
    TT_WARN(TT_MATMUL, "scale is %f", 0.5);
}

/* The message's %n faults, so that a handler runs in the midst of the header's code. */
void interrupted(int *read_only)
{
    TT_WARN(TT_MATMUL, "interrupted%n", read_only);
}

#ifndef LIBRARY
#include <dlfcn.h>
#include <pthread.h>
#include <serve.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 65536, PAINT = 0xa5, PAGE_BYTES = 4096 };

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size), __libc_free(void *block);

static void *library;
static void (*events)(void);
static __thread volatile long allocator_calls;
static int *guarded;

void *malloc(size_t size)
{
    allocator_calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocator_calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    allocator_calls++;
    return __libc_realloc(block, size);
}

void free(void *block)
{
    allocator_calls++;
    __libc_free(block);
}

static void choose(long which)
{
    static const char *const names[] = {"span", "batch", "message", "real_message"};
    void (*const own[])(void) = {span, batch, message, real_message};

    events = library ? (void (*)(void))dlsym(library, names[which]) : own[which];
}

static void print_allocator_calls(void)
{
    const long before = allocator_calls;

    events();
    printf("%ld\n", allocator_calls - before);
}

/* Each copy has thread-local storage, and enough of them outgrow a thread's table of modules. */
static void load_copies(long count)
{
    for (long i = 0; i < count; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s.%ld", getenv("PLUG_IN"), i);
        if (!dlopen(path, RTLD_LAZY))
            abort();
    }
}

static void *count_around_loads(void *copies)
{
    print_allocator_calls();
    load_copies((long)copies);
    print_allocator_calls();
    return NULL;
}

/* Prints the allocator's calls in a new thread's first events, and in those after more dlopens. */
static void allocations(long copies)
{
    pthread_t thread;

    pthread_create(&thread, NULL, count_around_loads, (void *)copies);
    pthread_join(thread, NULL);
}

static void *count_in_batch(void *count)
{
    (library ? (void (*)(void))dlsym(library, "begin_batch") : begin_batch)();
    const long before = allocator_calls;
    for (long i = 0; i < (long)count; i++)
        events();
    printf("%ld\n", allocator_calls - before);
    return NULL;
}

/* Likewise for a thread's events in a batch scope, inside which it ends. */
static void allocations_in_batch(long count)
{
    pthread_t thread;

    pthread_create(&thread, NULL, count_in_batch, (void *)count);
    pthread_join(thread, NULL);
}

static void take_keys(long count)
{
    for (pthread_key_t key; count > 0; count--)
        pthread_key_create(&key, NULL);
}

/* Prints the bytes of stack that the events take. */
static void stack(long unused __attribute__((unused)))
{
    static unsigned char memory[STACK_BYTES];
    ucontext_t fiber, back;

    memset(memory, PAINT, sizeof memory);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    fiber.uc_link = &back;
    makecontext(&fiber, events, 0);
    swapcontext(&back, &fiber);
    size_t untouched = 0;
    while (memory[untouched] == PAINT)
        untouched++;
    printf("%zu\n", sizeof memory - untouched);
}

static void on_fault(int signal __attribute__((unused)))
{
    stack(0);
    mprotect(guarded, PAGE_BYTES, PROT_READ | PROT_WRITE);
}

static void stack_in_handler(long unused __attribute__((unused)))
{
    guarded = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    (library ? (void (*)(int *))dlsym(library, "interrupted") : interrupted)(guarded);
}

static _Atomic int handled;

static void on_signal(int signal)
{
    events();
    handled = signal;
}

static void *allocate_until_handled(void *started)
{
    for (*(_Atomic int *)started = 1; !handled;) {
        void *volatile block = malloc(5000); /* too large for the cache that takes no lock */
        free(block);
    }
    return NULL;
}

static void interrupt_malloc(long threads)
{
    signal(SIGUSR1, on_signal);
    while (threads-- > 0) {
        _Atomic int started = handled = 0;
        pthread_t thread;
        pthread_create(&thread, NULL, allocate_until_handled, &started);
        while (!started)
            sched_yield();
        pthread_kill(thread, SIGUSR1);
        pthread_join(thread, NULL);
    }
}

int main(void)
{
    if (getenv("PLUG_IN") && !(library = dlopen(getenv("PLUG_IN"), RTLD_LAZY)))
        abort();
    return serve((const struct request[]){{"choose", choose},
                                          {"allocations", allocations},
                                          {"allocations_in_batch", allocations_in_batch},
                                          {"take_keys", take_keys},
                                          {"stack", stack},
                                          {"stack_in_handler", stack_in_handler},
                                          {"interrupt_malloc", interrupt_malloc},
                                          {0}});
}
#endif
