/* The header's macros fix the runtime and the number of items when they are compiled, so this calls
 * what they expand to. */
#define TT_RUNTIME "libtensortrace"
#include <tensortrace.h>

#include "libtensortrace.h"

/* One more than a record can hold, so that a longer list is marked as cut. */
#define MAX_ITEMS (TT_MAX_RECORD / 16 + 1)

_Static_assert(sizeof(struct tt_span) <= sizeof(struct tensortrace_span), "a span must fit");

static struct tt_item convert(const struct tensortrace_item *item)
{
    const int count = item->count == (int)item->count ? (int)item->count : -1;

    switch (item->type) {
    case TENSORTRACE_INPUT:
    case TENSORTRACE_OUTPUT: {
        const struct tt_item tensor = (item->type == TENSORTRACE_INPUT ? tt_input : tt_output)(
            item->dtype, item->data, count, item->numbers);
        return tt_on_device(tt_strided(tensor, item->strides), item->text);
    }
    case TENSORTRACE_TEXT:
        return tt_attr_long(item->key, item->text);
    case TENSORTRACE_INT:
        return tt_attr_int(item->key, item->integer);
    case TENSORTRACE_FLOAT:
        return tt_attr_float(item->key, item->real);
    case TENSORTRACE_INTS:
        return tt_attr_ints(item->key, count, item->numbers);
    case TENSORTRACE_STATUS:
        return tt_status(item->integer);
    case TENSORTRACE_CACHE:
        return tt_cache((enum tt_cache_state)item->integer);
    case TENSORTRACE_AWAIT:
        return tt_await(item->integer);
    default:
        return tt_list(NULL, 0);
    }
}

static struct tt_item convert_all(const struct tensortrace_item *items, int count,
                                  struct tt_item converted[MAX_ITEMS])
{
    int done = 0;

    for (; items && done < count && done < MAX_ITEMS; done++)
        converted[done] = convert(&items[done]);
    return tt_list(converted, done);
}

int tensortrace_listening(void)
{
    return TT_I_LISTENING();
}

int tensortrace_wants(int kind, uint64_t components)
{
    return TT_WANTS(kind, components);
}

int tensortrace_wants_var(int64_t var)
{
    return TT_WANTS_VAR(var);
}

int tensortrace_begin(struct tensortrace_span *span, const char *runtime, int kind,
                      uint64_t components, const char *name)
{
    const struct tt_span begun =
        tt_i_wrap(TT_WANTS(kind, components) ? tt_i_begin(kind, components, runtime, name)
                                             : tt_i_idle_span());

    memcpy(span, &begun, sizeof begun);
    return TT_ACTIVE(&begun);
}

void tensortrace_end(struct tensortrace_span *span, const struct tensortrace_item *items, int count)
{
    struct tt_item converted[MAX_ITEMS];
    struct tt_span ending;

    memcpy(&ending, span, sizeof ending);
    TT_END(&ending, convert_all(items, count, converted));
    memcpy(span, &ending, sizeof ending);
}

static int stores_watched_var(const struct tensortrace_item *items, int count)
{
    for (int i = 0; items && i < count; i++)
        if (items[i].type == TENSORTRACE_INT && items[i].key && strcmp(items[i].key, "var") == 0)
            return TT_WANTS_VAR(items[i].integer);
    return 0;
}

void tensortrace_event(const char *runtime, int kind, uint64_t components, const char *name,
                       const struct tensortrace_item *items, int count)
{
    struct tt_item converted[MAX_ITEMS];

    if (TT_WANTS(kind, components) ||
        (TT_I_LISTENING() && kind == TT_KIND_VAR && stores_watched_var(items, count)))
        tt_i_event(kind, components, runtime, name, convert_all(items, count, converted));
}

void tensortrace_message(const char *runtime, int kind, int level, uint64_t components,
                         const char *text, const char *source)
{
    if (TT_I_LISTENING() && tt_i_wanted(kind, level, components))
        tt_i_log(kind, level, components, runtime, source ? source : "", "%s", text ? text : "");
}

void tensortrace_step(const char *runtime, const char *name, const struct tt_step *step)
{
    if (TT_WANTS(TT_STEP_KIND(step->code), TT_PIPELINE))
        tt_i_step(runtime, name, step);
}

void tensortrace_device_time(int64_t id, uint64_t start_ns, uint64_t duration_ns)
{
    TT_DEVICE_TIME(id, start_ns, duration_ns);
}

void tensortrace_batch_begin(void)
{
    TT_BATCH_BEGIN();
}

void tensortrace_batch_end(void)
{
    TT_BATCH_END();
}

void tensortrace_flush(void)
{
    TT_FLUSH();
}
