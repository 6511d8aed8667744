/* Which of the user's code an event belongs to: its Python stack, line, module, phase and autograd
 * node. Many events share one context, so it is counted by references and never changes.
 *
 * Only the thread that reads events may use these. Texts may hold any bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define PHASE_DATA "data"
#define PHASE_FORWARD "forward"
#define PHASE_BACKWARD "backward"
#define PHASE_OPTIMIZER "optimizer"
#define PHASE_COMPILE "compile"

enum context_key { CONTEXT_LINE, CONTEXT_MODULE, CONTEXT_PHASE, CONTEXT_GRAD_FN, CONTEXT_KEYS };

/* As outputs spell them. */
extern const char *const context_key_names[CONTEXT_KEYS];

struct stack_frame {
    char *file, *function; /* GRefStrings */
    uint32_t line;         /* 0 if unknown */
};

/* A stack is a GArray of frames, innermost first. */
GArray *stack_new(void);

/* Takes its own references to the two GRefStrings. */
void stack_add(GArray *stack, char *file, char *function, uint32_t line);

static inline const struct stack_frame *stack_frame_at(const GArray *stack, unsigned index)
{
    return &g_array_index(stack, struct stack_frame, index);
}

struct context {
    grefcount references;
    uint64_t id;               /* no other context has it */
    GArray *stack;             /* may be empty */
    char *texts[CONTEXT_KEYS]; /* empty where unknown */
    size_t printed_size;       /* about how many bytes all this takes in an output */
};

/* Takes its own reference to the stack, and copies the texts. The stack and each text may be
 * NULL. */
struct context *context_new(GArray *stack, const char *const texts[CONTEXT_KEYS]);

/* These three accept NULL. context_text() then gives an empty text. */
struct context *context_ref(struct context *context);
void context_unref(struct context *context);

static inline const char *context_text(const struct context *context, enum context_key key)
{
    return context ? context->texts[key] : "";
}

static inline bool context_is_compiling(const struct context *context)
{
    return context && strcmp(context->texts[CONTEXT_PHASE], PHASE_COMPILE) == 0;
}

/* The part of a line's text that people need: for an installed package, from its name on. */
const char *line_for_people(const char *line);

/* Remembers contexts that differ from others only in their phase and autograd node, or in their
 * module, so that each is made once. The result is valid until the next call. `base` may be NULL.
 */
struct context_variants *context_variants_new(void);
void context_variants_free(struct context_variants *variants);
struct context *context_variant(struct context_variants *variants, const struct context *base,
                                const char *phase, const char *grad_fn);
struct context *context_in_module(struct context_variants *variants, const struct context *base,
                                  const char *module);

typedef struct context Context;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_unref)
