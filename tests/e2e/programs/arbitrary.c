/* Emits a tree of arbitrary events. The same seed gives the same tree, whoever is listening. */
#include <tensortrace.h>

#include "serve.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND 1000000000
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PICK(array) (array)[random() % COUNT(array)]

enum { ROOTS = 400, MAX_ITEMS = 5, MAX_SIDE = 3, TEXT_ROOM = 400 };

static uint8_t noise[1 << 16];
static int64_t serial, now_ns;

/* The header's clock moves only when this program says so, which gives every run the same
 * durations. */
int clock_gettime(clockid_t clock __attribute__((unused)), struct timespec *time)
{
    *time = (struct timespec){now_ns / NS_PER_SECOND, now_ns % NS_PER_SECOND};
    return 0;
}

struct details {
    char name[TEXT_ROOM], texts[MAX_ITEMS][2][TEXT_ROOM];
    int64_t numbers[MAX_ITEMS][2][TT_MAX_RANK];
    struct tt_item items[MAX_ITEMS];
    int count;
};

static int64_t any_integer(void)
{
    const int64_t edges[] = {0, 1, -1, 127, 128, INT32_MIN, UINT32_MAX, INT64_MAX, INT64_MIN};
    int64_t bits;

    memcpy(&bits, noise + random() % 1000, sizeof bits);
    return random() % 2 ? PICK(edges) : bits;
}

static const char *any_text(char *text)
{
    const char *const pieces[] = {"a",  "b", "ab",   ",",      "\"", "\\",
                                  "\n", "=", "\033", "\u00e9", " "};
    const long length = random() % 30 ? random() % 3 : 150;
    char *end = text;

    for (long i = 0; i < length; i++) {
        const char byte[] = {(char)random(), 0};
        end = stpcpy(end, random() % 8 ? PICK(pieces) : byte);
    }
    *end = 0;
    return text;
}

static struct tt_item any_tensor(int64_t *shape, int64_t *strides)
{
    const int rank = (int)(random() % 10 ? random() % 4 : TT_MAX_RANK);
    const int dtype = (int)(random() % (TT_POINTER + 1));

    for (int i = 0; i < rank; i++) {
        shape[i] = random() % 50 ? 1 + random() % (i < 4 ? MAX_SIDE : 1) : 0;
        strides[i] = random() % 20;
    }
    struct tt_item tensor =
        (random() % 2 ? tt_input : tt_output)(dtype, noise + random() % 100 * 16, rank, shape);
    tensor = random() % 4 ? tensor : tt_strided(tensor, strides);
    return random() % 6 ? tensor : tt_on_device(tensor, "cuda:1");
}

static struct tt_item any_item(char texts[2][TEXT_ROOM], int64_t numbers[2][TT_MAX_RANK])
{
    const char *key = any_text(texts[0]);
    const int64_t integer = any_integer();
    double real;

    memcpy(&real, &integer, sizeof real);
    for (int i = 0; i < TT_MAX_RANK; i++)
        numbers[0][i] = any_integer();
    switch (random() % 9) {
    case 0:
        return tt_attr_long(key, any_text(texts[1]));
    case 1:
        return tt_attr_int(key, integer);
    case 2:
        return tt_attr_float(key, real);
    case 3:
        return tt_attr_ints(key, (int)(random() % (TT_MAX_RANK + 1)), numbers[0]);
    case 4:
        return tt_status(integer);
    case 5:
        return tt_cache(random() % (TT_CACHE_NESTED_HIT + 1));
    default:
        return any_tensor(numbers[0], numbers[1]);
    }
}

static uint64_t any_components(void)
{
    const uint64_t components[] = {0,        TT_PRIMITIVE, TT_MATMUL, TT_CONVOLUTION,   TT_REORDER,
                                   TT_GRAPH, TT_ATTENTION, TT_OTHER,  UINT64_C(1) << 63};
    const uint64_t first = PICK(components);

    return random() % 3 ? first : first | PICK(components);
}

static void emit_tree(int depth);

static void emit_span(int depth, uint64_t components, const char *name, struct tt_item items)
{
    const int kinds[] = {TT_KIND_EXEC, TT_KIND_EXEC, TT_KIND_CREATE, TT_KIND_EXTERNAL};
    const int kind = PICK(kinds), batched = random() % 4 == 0;

    if (batched)
        TT_BATCH_BEGIN();
    struct tt_span span = TT_I_BEGIN(kind, components, name);
    for (long children = depth < 4 ? random() % 4 : 0; children; children--)
        emit_tree(depth + 1);
    now_ns += random() % 4 * 100;
    TT_END(&span, items);
    if (batched)
        TT_BATCH_END();
}

static void emit_tree(int depth)
{
    const int moments[] = {TT_KIND_CALL, TT_KIND_TENSOR, TT_KIND_COMPILE};
    const int form = (int)(random() % 6), moment = PICK(moments), level = (int)(random() % 20);
    const int message = (int)(random() % (TT_KIND_INFO + 1));
    const uint64_t components = any_components();
    struct details details = {.items = {tt_attr_int("serial", serial++)}, .count = 1};
    const char *name = any_text(details.name);

    for (const long count = random() % (MAX_ITEMS + 1); details.count < count; details.count++)
        details.items[details.count] =
            any_item(details.texts[details.count], details.numbers[details.count]);
    if (form == 0 && message == TT_KIND_DEBUGINFO)
        TT_DEBUGINFO(level, components, "%s", name);
    else if (form == 0)
        TT_LOG(message, components, "%s", name);
    else if (form < 3)
        TT_EVENT(moment, components, name, tt_list(details.items, details.count));
    else
        emit_span(depth, components, name, tt_list(details.items, details.count));
}

static void emit(long seed)
{
    struct timespec start;

    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &start);
    now_ns = start.tv_sec * NS_PER_SECOND + start.tv_nsec;
    srandom(seed);
    serial = 0;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = random();
    for (int i = 0; i < ROOTS; i++)
        emit_tree(0);
}

int main(void)
{
    return serve((const struct request[]){{"emit", emit}, {0}});
}
