/* Calls libtensortrace as another language would. */
#include <libtensortrace.h>

#include "serve.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

static const int64_t shape[] = {2}, stride[] = {2};
static const int16_t numbers[] = {1, 2, 3};

static void everything(long unused)
{
    const struct tensortrace_item items[] = {
        {TENSORTRACE_OUTPUT, TT_I16, 1, .data = numbers, .numbers = shape, .strides = stride},
        {TENSORTRACE_INPUT, TT_F32, 1, .text = "gpu", .numbers = shape},
        {TENSORTRACE_TEXT, .key = "impl", .text = "jit"},
        {TENSORTRACE_INT, .key = "var", .integer = 3},
        {TENSORTRACE_FLOAT, .key = "alpha", .real = 0.5},
        {TENSORTRACE_INTS, .key = "grid", .count = 1, .numbers = shape},
        {TENSORTRACE_AWAIT, .integer = 9},
        {.type = 1000}};
    const struct tensortrace_item failure[] = {{TENSORTRACE_STATUS, .integer = 5},
                                               {TENSORTRACE_CACHE, .integer = TT_CACHE_MISS}};
    const struct tt_step step = {.code = TT_STEP_TAG, .id = 1, .tag = "note"};
    struct tensortrace_span outer, inner;

    (void)unused;
    printf("%d %d %d ", tensortrace_listening(), tensortrace_wants(TT_KIND_CALL, TT_VM),
           tensortrace_wants_var(3));
    tensortrace_batch_begin();
    printf("%d\n", tensortrace_begin(&outer, "lang", TT_KIND_EXEC, TT_KERNEL, "outer"));
    tensortrace_begin(&inner, "lang", TT_KIND_CREATE, TT_MATMUL, "inner");
    tensortrace_end(&inner, failure, COUNT(failure));
    tensortrace_end(&inner, NULL, 0);
    tensortrace_event("lang", TT_KIND_VAR, TT_VM, "store", items + 3, 1);
    tensortrace_message("other", TT_KIND_WARN, 0, TT_OTHER, "100%s", "a.rs:7");
    tensortrace_step("lang", "f", &step);
    tensortrace_flush();
    tensortrace_end(&outer, items, COUNT(items));
    tensortrace_device_time(9, 0, 250);
    tensortrace_batch_end();
}

static void crowded(long count)
{
    struct tensortrace_item items[count];

    for (long i = 0; i < count; i++)
        items[i] = (struct tensortrace_item){TENSORTRACE_TEXT, .key = "", .text = ""};
    tensortrace_event(NULL, TT_KIND_CALL, TT_VM, NULL, items, (int)count);
}

static void wild(long address)
{
    const void *pointer = (const void *)address;
    const struct tensortrace_item item = {TENSORTRACE_INT, .key = pointer};
    struct tensortrace_span span;

    tensortrace_begin(&span, pointer, TT_KIND_EXEC, TT_OTHER, "runtime");
    tensortrace_end(&span, NULL, 0);
    tensortrace_event("lang", TT_KIND_VAR, TT_VM, "items", pointer, 1);
    tensortrace_event("lang", TT_KIND_VAR, TT_VM, "key", &item, 1);
    tensortrace_message("lang", TT_KIND_WARN, 0, TT_OTHER, "source", pointer);
    tensortrace_step("lang", "step", pointer);
}

int main(void)
{
    return serve((const struct request[]){
        {"everything", everything}, {"crowded", crowded}, {"wild", wild}, {0}});
}
