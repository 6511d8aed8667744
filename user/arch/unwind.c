#include "arch/unwind.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define LEAST_RESUMED_FRAMES 2 /* fewer could reach the end by chance */
#define MAX_STEPS 16384        /* for one stack, however many of its words look like calls */

struct cursor {
    uint64_t ip, sp, bp; /* `bp` is 0 where it is unknown */
    struct frame_rule rule;
    uint64_t kept[KEPT_REGISTERS];
};

struct unwinding {
    const struct stack_copy *stack;
    rule_finder *find_rule;
    void *context;
    struct native_frame *frames;
    unsigned count, steps;
};

uint64_t stack_word_at(const struct stack_copy *stack, uint64_t address)
{
    uint64_t word = 0;

    if (stack->size >= WORD && address - stack->address <= stack->size - WORD)
        memcpy(&word, stack->bytes + (address - stack->address), WORD);
    return word;
}

/* The outermost frames name the operation, so make room by dropping the middle. */
static void add(struct unwinding *unwinding, struct native_frame frame)
{
    const unsigned kept = MAX_NATIVE_FRAMES / 4;
    struct native_frame *frames = unwinding->frames;

    if (unwinding->count == MAX_NATIVE_FRAMES) {
        frames[kept].address = 0;
        memmove(frames + kept + 1, frames + kept + 2,
                (--unwinding->count - kept - 1) * sizeof frame);
    }
    frames[unwinding->count++] = frame;
}

static struct native_frame frame_of_call(const struct cursor *cursor)
{
    struct native_frame frame = {cursor->ip - 1, cursor->sp, .bp = cursor->bp};

    memcpy(frame.kept, cursor->kept, sizeof frame.kept);
    return frame;
}

/* 0 if it is unknown. */
static uint64_t cfa_of(const struct stack_copy *stack, const struct cursor *cursor)
{
    const struct frame_rule *rule = &cursor->rule;

    if (rule->cfa == CFA_FROM_SP)
        return cursor->sp + rule->cfa_offset;
    if (rule->cfa == CFA_UNKNOWN || cursor->bp < cursor->sp)
        return 0;
    return rule->cfa == CFA_FROM_BP ? cursor->bp + rule->cfa_offset
                                    : stack_word_at(stack, cursor->bp + rule->cfa_offset);
}

static uint64_t callers_bp(const struct stack_copy *stack, const struct cursor *cursor,
                           uint64_t cfa)
{
    const struct frame_rule *rule = &cursor->rule;

    if (rule->bp == BP_UNKNOWN || rule->bp == BP_UNCHANGED)
        return rule->bp == BP_UNCHANGED ? cursor->bp : 0;
    return stack_word_at(stack,
                         (rule->bp == BP_SAVED_FROM_CFA ? cfa : cursor->bp) + rule->bp_offset);
}

static uint64_t callers_kept(const struct stack_copy *stack, const struct cursor *cursor,
                             uint64_t cfa, unsigned which)
{
    const uint8_t words = cursor->rule.kept[which];

    if (words == KEPT_UNKNOWN || words == KEPT_UNCHANGED)
        return words == KEPT_UNCHANGED ? cursor->kept[which] : 0;
    return stack_word_at(stack, cfa - words * WORD);
}

/* Adds the cursor's callers. True if they reach the end of the stack or of its copy. Otherwise the
 * cursor is left at the last frame that was sound. */
static bool follow(struct unwinding *unwinding, struct cursor *cursor)
{
    const struct stack_copy *stack = unwinding->stack;
    const uint64_t end = stack->address + stack->size;

    while (cursor->rule.cfa != CFA_NONE) {
        const uint64_t cfa = cfa_of(stack, cursor);
        if (cfa <= cursor->sp || unwinding->steps++ > MAX_STEPS)
            return false;
        if (cfa > end) /* a frame pointer that was guessed may be any number */
            return cursor->rule.cfa == CFA_FROM_SP || cfa - end < stack->size;
        struct cursor caller = {stack_word_at(stack, cfa - WORD), cfa,
                                .bp = callers_bp(stack, cursor, cfa)};
        for (unsigned i = 0; i < KEPT_REGISTERS; i++)
            caller.kept[i] = callers_kept(stack, cursor, cfa, i);
        caller.rule = unwinding->find_rule(unwinding->context, caller.ip, true);
        if (caller.rule.cfa == CFA_UNKNOWN)
            return false;
        add(unwinding, frame_of_call(&caller));
        *cursor = caller;
    }
    return true;
}

/* Tries the word at this place as a return address. A callee that keeps a frame pointer saves its
 * caller's just below. */
static bool resume_at(struct unwinding *unwinding, uint64_t place)
{
    const struct stack_copy *stack = unwinding->stack;
    struct cursor cursor = {stack_word_at(stack, place), place + WORD,
                            .bp = stack_word_at(stack, place - WORD)};
    struct native_frame frames[MAX_NATIVE_FRAMES];

    cursor.rule = unwinding->find_rule(unwinding->context, cursor.ip, true);
    if (cursor.rule.cfa == CFA_UNKNOWN || cursor.rule.calls_known_code)
        return false;
    struct unwinding trial = {stack, unwinding->find_rule, unwinding->context, frames,
                              .steps = unwinding->steps};
    add(&trial, frame_of_call(&cursor));
    const bool is_sound = follow(&trial, &cursor) && trial.count >= LEAST_RESUMED_FRAMES;

    unwinding->steps = trial.steps;
    if (is_sound)
        add(unwinding, (struct native_frame){0});
    for (unsigned i = 0; is_sound && i < trial.count; i++)
        add(unwinding, frames[i]);
    return is_sound;
}

unsigned unwind(const struct stack_copy *stack, rule_finder *find_rule, void *context,
                struct native_frame frames[MAX_NATIVE_FRAMES])
{
    struct unwinding unwinding = {stack, find_rule, context, .frames = frames};
    struct cursor cursor = {stack->ip, stack->sp, stack->bp,
                            .rule = find_rule(context, stack->ip, false)};

    add(&unwinding, (struct native_frame){stack->ip, stack->sp, .bp = stack->bp});
    if (follow(&unwinding, &cursor))
        return unwinding.count;
    for (uint64_t place = MAX(cursor.sp, stack->address) / WORD * WORD;
         place - stack->address < stack->size; place += WORD)
        if (resume_at(&unwinding, place))
            break;
    return unwinding.count;
}
