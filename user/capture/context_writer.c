/* Encodes the contexts of contexts.h. */
#include "capture/contexts.h"
#include "capture/schema.h"

struct context_writer {
    GHashTable *texts;    /* their numbers, from 1 */
    GHashTable *contexts; /* likewise, by id */
    GString *message;
};

struct context_writer *context_writer_new(void)
{
    struct context_writer *writer = g_new(struct context_writer, 1);

    *writer = (struct context_writer){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                      g_hash_table_new(NULL, NULL), g_string_new(NULL)};
    return writer;
}

void context_writer_free(struct context_writer *writer)
{
    g_hash_table_unref(writer->texts);
    g_hash_table_unref(writer->contexts);
    g_string_free(writer->message, true);
    g_free(writer);
}

void context_writer_start_frame(struct context_writer *writer)
{
    g_hash_table_remove_all(writer->texts);
    g_hash_table_remove_all(writer->contexts);
}

static uint32_t number_of_text(struct context_writer *writer, const char *text, GString *out)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->texts, text));

    if (number || !*text)
        return number;
    number = g_hash_table_size(writer->texts) + 1;
    g_hash_table_insert(writer->texts, g_strdup(text), GUINT_TO_POINTER(number));
    pb_put_text(out, FRAME_TEXT, text);
    return number;
}

uint32_t context_writer_add(struct context_writer *writer, const struct context *context,
                            GString *out)
{
    if (!context)
        return 0;
    uint32_t number =
        GPOINTER_TO_UINT(g_hash_table_lookup(writer->contexts, GSIZE_TO_POINTER(context->id)));
    if (number)
        return number;

    GString *message = g_string_truncate(writer->message, 0);
    const size_t list = pb_begin(message, STORED_STACK);
    for (unsigned i = 0; i < context->stack->len; i++) {
        const struct stack_frame *frame = stack_frame_at(context->stack, i);
        pb_put_bare(message, number_of_text(writer, frame->file, out));
        pb_put_bare(message, number_of_text(writer, frame->function, out));
        pb_put_bare(message, frame->line);
    }
    pb_end(message, list);
    for (enum context_key key = 0; key < CONTEXT_KEYS; key++)
        pb_put_nonzero(message, STORED_TEXTS + key,
                       number_of_text(writer, context->texts[key], out));
    pb_put_bytes(out, FRAME_CONTEXT, message->str, message->len);

    number = g_hash_table_size(writer->contexts) + 1;
    g_hash_table_insert(writer->contexts, GSIZE_TO_POINTER(context->id), GUINT_TO_POINTER(number));
    return number;
}
