/* Decodes the contexts of contexts.h, which are untrusted. */
#include "capture/contexts.h"
#include "capture/schema.h"

void context_reader_init(struct context_reader *reader)
{
    *reader = (struct context_reader){
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ref_string_release),
        .contexts = g_ptr_array_new_with_free_func((GDestroyNotify)context_unref)};
    g_ptr_array_add(reader->texts, g_ref_string_new(""));
    g_ptr_array_add(reader->contexts, NULL);
}

void context_reader_clear(struct context_reader *reader)
{
    g_ptr_array_unref(reader->texts);
    g_ptr_array_unref(reader->contexts);
}

void context_reader_start_frame(struct context_reader *reader)
{
    g_ptr_array_set_size(reader->texts, 1);
    g_ptr_array_set_size(reader->contexts, 1);
    reader->copied_bytes = 0;
}

/* Marks the input as bad for a text that the frame lacks. */
static char *text_numbered(const struct context_reader *reader, uint64_t number,
                           struct pb_input *input)
{
    input->bad |= number >= reader->texts->len;
    return reader->texts->pdata[input->bad ? 0 : number];
}

static bool take_stack(const struct context_reader *reader, struct pb_input list, GArray *stack)
{
    while (pb_left(&list) && !list.bad && stack->len < MAX_STACK_FRAMES) {
        char *file = text_numbered(reader, pb_take_bare(&list), &list);
        char *function = text_numbered(reader, pb_take_bare(&list), &list);
        stack_add(stack, file, function, pb_take_bare(&list));
    }
    return !list.bad && !pb_left(&list);
}

static bool take_context(struct context_reader *reader, struct pb_input input)
{
    const char *texts[CONTEXT_KEYS] = {0};
    g_autoptr(GArray) stack = stack_new();

    for (struct pb_field field; pb_take_field(&input, &field);) {
        if (field.id == STORED_STACK)
            input.bad = !take_stack(reader, field.body, stack);
        else if (field.id - STORED_TEXTS < CONTEXT_KEYS)
            texts[field.id - STORED_TEXTS] = text_numbered(reader, field.number, &input);
    }
    struct context *context = context_new(stack, texts);
    g_ptr_array_add(reader->contexts, context);
    reader->copied_bytes += context->printed_size;
    return !input.bad && reader->copied_bytes <= MAX_FRAME_BYTES;
}

bool context_reader_take(struct context_reader *reader, const struct pb_field *field)
{
    if (reader->texts->len + reader->contexts->len > MAX_FRAME_DESCRIPTIONS)
        return false;
    if (field->id == FRAME_CONTEXT)
        return take_context(reader, field->body);
    if (pb_left(&field->body) > MAX_CONTEXT_TEXT)
        return false;
    g_ptr_array_add(reader->texts, g_ref_string_new_len(
                                       pb_left(&field->body) ? (const char *)field->body.next : "",
                                       (gssize)pb_left(&field->body)));
    return true;
}
