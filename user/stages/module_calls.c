#include "stages/module_calls.h"

#include "base/cache.h"
#include "base/clock.h"
#include "stages/program_order.h"

#include <limits.h>

#define MODELS_KEPT 1024
#define NO_DEPTH UINT_MAX

/* The earliest operation may have run only once, to fill a cache. Another takes its place when the
 * model has gone back this often without reaching it, and the next time it takes more. */
#define FIRST_PATIENCE 256
#define PATIENCE_GROWTH 8

/* Where program order is unknown, a call begins after the pause. It takes this many calls in a row,
 * each with a pause inside it that is long, and this many times that before it. */
#define ODD_PAUSES 3
#define ODD_PAUSE_NS (5 * NS_PER_MS)
#define ODD_PAUSE_FACTOR 4

/* A module as it is called from one line. */
struct model {
    struct context *first; /* of the earliest operation */
    unsigned first_name;
    unsigned top; /* the least depth at which two operations part: deeper ones lie in one child */
    uint64_t returns, patience;
    unsigned odd_pauses;

    /* The latest call that was whole, or until there is one, that may have been. */
    struct context *last; /* of its last operation; NULL before any call */
    uint64_t count, start_ns;
    bool was_whole;
};

struct models {
    struct cache *by_key;
};

static void model_free(void *pointer)
{
    struct model *model = pointer;

    context_unref(model->first);
    context_unref(model->last);
    g_free(model);
}

struct models *models_new(void)
{
    struct models *models = g_new(struct models, 1);

    models->by_key = cache_new(MODELS_KEPT, model_free);
    return models;
}

void models_free(struct models *models)
{
    cache_free(models->by_key);
    g_free(models);
}

static void replace(struct context **kept, struct context *context)
{
    struct context *old = *kept;

    *kept = context_ref(context);
    context_unref(old);
}

/* The call's model, which lasts until the next use of `models`. */
static struct model *model_of(struct models *models, const struct module_call *call)
{
    struct model *model = cache_find(models->by_key, call->model_key);

    if (model)
        return model;
    model = g_new(struct model, 1);
    *model = (struct model){context_ref(call->first), call->first_name, NO_DEPTH,
                            .patience = FIRST_PATIENCE};
    cache_put(models->by_key, call->model_key, model, 1);
    return model;
}

static void set_first(struct model *model, const struct event *operation)
{
    replace(&model->first, operation->context);
    model->first_name = g_str_hash(operation->name);
    model->returns = model->odd_pauses = 0;
}

static bool is_like_the_last(const struct module_call *call, const struct model *model)
{
    return model->last && call->draft.start_ns != model->start_ns && call->count == model->count &&
           program_order(call->last, model->last).order == ORDER_SAME;
}

static void forget(struct module_call *call)
{
    g_clear_pointer(&call->first, context_unref);
    g_clear_pointer(&call->last, context_unref);
}

static void learn_from(const struct module_call *call, struct model *model, bool is_whole)
{
    if (model->was_whole && !is_whole)
        return;
    replace(&model->last, call->last);
    model->count = call->count;
    model->start_ns = call->draft.start_ns;
    model->was_whole = is_whole;
}

static void finish(struct module_call *call, struct model *model, bool is_whole)
{
    learn_from(call, model, is_whole);
    if (!call->has_odd_pause)
        model->odd_pauses = 0;
    if (is_whole)
        call->on_whole(call);
    forget(call);
}

/* For a call whose end was seen. `next` is the first operation after it. */
static bool began_at_the_start(const struct module_call *call, const struct model *model,
                               const struct context *next)
{
    if (call->start != START_UNSEEN || is_like_the_last(call, model))
        return true;
    return same_outermost_name(call->first, next) &&
           program_order(next, call->first).order == ORDER_SAME;
}

static bool is_odd_pause(const struct module_call *call, const struct event *operation)
{
    return operation->time_ns >
           call->draft.end_ns + MAX(ODD_PAUSE_NS, ODD_PAUSE_FACTOR * call->pause_ns);
}

enum verdict {
    GOES_ON,
    BEGINS_AGAIN,
    BEGINS_ELSEWHERE /* than was thought, so the call so far was only a part */
};

/* For an operation that does not follow from the one before it, in the model's own code. */
static enum verdict judge_return(struct module_call *call, struct model *model,
                                 const struct event *operation, enum order from_last)
{
    const struct relation from_first = program_order(operation->context, model->first);

    if (from_first.order == ORDER_EARLIER) {
        const bool was_loop = call->start != START_SURE && from_first.depth <= model->top;
        set_first(model, operation);
        return was_loop ? BEGINS_ELSEWHERE : BEGINS_AGAIN;
    }
    /* The first child may skip its own first operations in some calls. */
    if (from_first.order == ORDER_SAME ? g_str_hash(operation->name) == model->first_name
                                       : from_first.depth > model->top) {
        model->returns = 0;
        return BEGINS_AGAIN;
    }
    if (from_last == ORDER_EARLIER && ++model->returns >= model->patience) {
        model->patience *= PATIENCE_GROWTH;
    } else if (from_first.order == ORDER_UNKNOWN && call->start == START_INFERRED &&
               !call->has_odd_pause && is_odd_pause(call, operation)) {
        call->has_odd_pause = true;
        if (++model->odd_pauses < ODD_PAUSES)
            return GOES_ON;
    } else {
        return GOES_ON;
    }
    set_first(model, operation);
    return BEGINS_ELSEWHERE;
}

static enum verdict judge(struct module_call *call, struct model *model,
                          const struct event *operation)
{
    const struct relation from_last = program_order(operation->context, call->last);

    /* One line may run several operations. It is a new call only if the model has no other line. */
    if (from_last.order == ORDER_SAME)
        return model->top == NO_DEPTH && g_str_hash(operation->name) == model->first_name
                   ? BEGINS_AGAIN
                   : GOES_ON;
    model->top = MIN(model->top, from_last.depth);
    return from_last.order == ORDER_LATER || from_last.depth > model->top
               ? GOES_ON
               : judge_return(call, model, operation, from_last.order);
}

static void begin(struct module_call *call, struct models *models, const struct event *operation)
{
    *call = (struct module_call){
        call->on_whole,
        {.start_ns = operation->time_ns},
        context_ref(operation->context),
        .model_key = cache_key(event_process_key(operation), call_site_key(operation->context)),
        .pause_ns = operation->time_ns - MIN(call->draft.end_ns, operation->time_ns),
        .first_name = g_str_hash(operation->name),
        .start = call->start};

    struct model *model = model_of(models, call);
    if (call->start == START_SURE)
        model->returns = 0;
    if (call->start == START_SURE &&
        program_order(operation->context, model->first).order != ORDER_LATER)
        set_first(model, operation);
}

/* Ends the call if the operation is not part of it. */
static void end_before(struct module_call *call, struct model *model, const struct event *operation)
{
    const bool is_elsewhere = !same_call_site(operation->context, call->last);
    const enum verdict verdict = is_elsewhere ? BEGINS_AGAIN : judge(call, model, operation);

    if (verdict == GOES_ON)
        return;
    finish(call, model,
           verdict == BEGINS_AGAIN && began_at_the_start(call, model, operation->context));
    call->start = is_elsewhere ? START_SURE : START_INFERRED;
}

void module_call_add(struct module_call *call, struct models *models, const struct event *operation)
{
    const char *phase = context_text(operation->context, CONTEXT_PHASE);

    /* These may run inside a call or between two, and have the modules of others. */
    if (!operation->context || strcmp(phase, PHASE_BACKWARD) == 0 ||
        strcmp(phase, PHASE_COMPILE) == 0)
        return;
    if (call->first)
        end_before(call, model_of(models, call), operation);
    if (!*context_text(operation->context, CONTEXT_MODULE)) {
        call->start = START_SURE;
        return;
    }
    if (!call->first)
        begin(call, models, operation);
    replace(&call->last, operation->context);
    call->count++;
    call->draft.end_ns = event_end_ns(operation);
    call->draft.probe_ns += operation->probe_ns;
    call->draft.stands_for = event_amount(operation, STANDS_FOR_KEY);
    step_draft_offer_inputs(&call->draft, operation);
}

void module_call_end_if_complete(struct module_call *call, struct models *models)
{
    struct model *model = call->first ? model_of(models, call) : NULL;

    if (!model)
        return;
    if (is_like_the_last(call, model)) {
        finish(call, model, true);
        call->start = START_UNSEEN;
    } else if (call->count > model->count) {
        /* A server may give each call a thread of its own, so that no call has a next one. */
        learn_from(call, model, false);
    }
}

void module_call_clear(struct module_call *call)
{
    forget(call);
    call->start = START_UNSEEN;
}
