/* Implements libtensortrace.h. The macros of tensortrace.h fix the runtime's name and the number of
 * items at compile time, so this calls the functions behind them. */
#define TT_RUNTIME "libtensortrace"
#include <tensortrace.h>

#include "libtensortrace.h"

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
        return tt_i_item(TT_I_NOTHING);
    }
}

/* One at a time, since a whole list would take kilobytes of stack. */
static void put_items(struct tt_i_thread *thread, const struct tensortrace_item *items, int count)
{
    struct tt_i_draft *draft = tt_i_packet_end(thread);

    for (int i = 0; items && i < count && tt_i_may_read(draft, items + i, sizeof *items); i++) {
        const struct tt_item item = convert(&items[i]);
        tt_i_put_item(draft, &item);
    }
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
    struct tt_span ending;

    memcpy(&ending, span, sizeof ending);
    if (!TT_ACTIVE(&ending))
        return;
    struct tt_i_thread *thread = tt_i_draft_span(&ending.state, tt_i_now());
    if (thread) {
        put_items(thread, items, count);
        tt_i_send_span(thread);
    }
    ending.state.start_ns = 0;
    memcpy(span, &ending, sizeof ending);
}

static int stores_watched_var(const struct tensortrace_item *items, int count)
{
    const uint64_t now_ns = tt_i_roughly_now();

    for (int i = 0; items && i < count && tt_i_readable(items + i, sizeof *items, now_ns); i++)
        if (items[i].type == TENSORTRACE_INT && items[i].key &&
            tt_i_text_length(items[i].key, sizeof "var", now_ns) == 3 &&
            memcmp(items[i].key, "var", sizeof "var") == 0)
            return TT_WANTS_VAR(items[i].integer);
    return 0;
}

void tensortrace_event(const char *runtime, int kind, uint64_t components, const char *name,
                       const struct tensortrace_item *items, int count)
{
    if (!TT_WANTS(kind, components) &&
        !(TT_I_LISTENING() && kind == TT_KIND_VAR && stores_watched_var(items, count)))
        return;
    struct tt_i_thread *thread = tt_i_enter_moment(kind, components);
    if (thread) {
        tt_i_start_moment(tt_i_packet_end(thread), tt_i_now(), kind, components, runtime, name);
        put_items(thread, items, count);
        tt_i_send(thread);
    }
}

void tensortrace_message(const char *runtime, int kind, int level, uint64_t components,
                         const char *text, const char *source)
{
    if (TT_I_LISTENING() && tt_i_wanted(kind, level, components))
        tt_i_log(kind, level, components, runtime, source ? source : "", "%s", text ? text : "");
}

void tensortrace_step(const char *runtime, const char *name, const struct tt_step *step)
{
    if (TT_WANTS(tt_i_step_kind(step), TT_PIPELINE))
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
