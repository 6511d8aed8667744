#include "analysis/traits.h"

#include "base/table.h"
#include "base/text.h"

#include <string.h>

#define MAX_VALUES 65536U /* in all rows together */
#define MAX_VALUE_BYTES 200

const char *const trait_names[TRAIT_COUNT] = {"impl", "types", "layouts", "shapes"};

struct values {
    GHashTable *of[TRAIT_COUNT];
    bool incomplete[TRAIT_COUNT];
};

struct traits {
    GHashTable *by_row;
    unsigned value_count;
    GString *value;
};

static void values_free(void *pointer)
{
    struct values *values = pointer;

    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
        g_hash_table_unref(values->of[trait]);
    g_free(values);
}

struct traits *traits_new(void)
{
    struct traits *traits = g_new(struct traits, 1);

    *traits = (struct traits){.by_row = g_hash_table_new_full(NULL, NULL, NULL, values_free),
                              .value = g_string_new(NULL)};
    return traits;
}

void traits_free(struct traits *traits)
{
    g_hash_table_unref(traits->by_row);
    g_string_free(traits->value, true);
    g_free(traits);
}

/* Dimensions from the largest stride to the smallest, lettered from a: acdb is NHWC. */
static void append_layout(GString *out, const struct tensor *tensor)
{
    const size_t start = out->len;

    for (int dimension = 0; dimension < tensor->rank; dimension++) {
        size_t place = out->len;
        while (tensor->strided && place > start &&
               tensor->strides[out->str[place - 1] - 'a'] < tensor->strides[dimension])
            place--;
        g_string_insert_c(out, (gssize)place, (char)('a' + dimension));
    }
}

static void append_value(GString *out, enum trait trait, const struct event *event)
{
    const char *stated = trait == TRAIT_IMPL || trait == TRAIT_LAYOUTS
                             ? event_text(event, trait_names[trait])
                             : NULL;

    if (stated || trait == TRAIT_IMPL) {
        text_append_escaped(out, stated ? stated : "");
        return;
    }
    for (const struct tensor *tensor = event->tensors;
         tensor < event->tensors + event->tensor_count; tensor++) {
        if ((trait == TRAIT_LAYOUTS && tensor->rank < 2) ||
            (trait == TRAIT_SHAPES && tensor->rank < 1))
            continue;
        if (out->len)
            g_string_append_c(out, ' ');
        if (trait == TRAIT_TYPES)
            text_append_escaped(out, tensor->dtype);
        else if (trait == TRAIT_LAYOUTS)
            append_layout(out, tensor);
        else
            text_append_dims(out, tensor->shape, tensor->rank, 'x');
    }
}

void traits_add(struct traits *traits, const struct row *row, const struct event *event)
{
    struct values *values = g_hash_table_lookup(traits->by_row, row);

    if (!values) {
        values = g_new0(struct values, 1);
        for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
            values->of[trait] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(traits->by_row, (void *)row, values);
    }
    /* A call that failed has no outputs. */
    for (enum trait trait = 0; trait < TRAIT_COUNT && event->status == STATUS_OK; trait++) {
        append_value(g_string_truncate(traits->value, 0), trait, event);
        shorten_text(traits->value, MAX_VALUE_BYTES);
        if (!traits->value->len || g_hash_table_contains(values->of[trait], traits->value->str))
            continue;
        /* Shapes are the many, and must leave room for the rest. */
        values->incomplete[trait] = traits->value_count >= MAX_VALUES >> (trait == TRAIT_SHAPES);
        if (!values->incomplete[trait])
            traits->value_count +=
                g_hash_table_add(values->of[trait], g_strdup(traits->value->str));
    }
}

/* Sorted. Free the list, not its texts. */
static GList *values_not_in(GHashTable *values, GHashTable *others)
{
    GHashTableIter iterator;
    GList *list = NULL;
    void *value;

    g_hash_table_iter_init(&iterator, values);
    while (g_hash_table_iter_next(&iterator, &value, NULL))
        if (!others || !g_hash_table_contains(others, value))
            list = g_list_prepend(list, value);
    return g_list_sort(list, (GCompareFunc)strcmp);
}

/* A side with no value of its own shows those that it shares. */
static void append_side(GString *out, GHashTable *values, GList *own)
{
    g_autoptr(GList) all = own ? NULL : values_not_in(values, NULL);
    GList *item = own ? own : all;

    g_string_append(out, item ? item->data : "none");
    if (item && item->next)
        g_string_append_printf(out, " (+%u)", g_list_length(item->next));
}

void traits_append_change(GString *out, enum trait trait, const struct traits *old,
                          const struct row *old_row, const struct traits *new,
                          const struct row *new_row)
{
    const struct values *was = g_hash_table_lookup(old->by_row, old_row);
    const struct values *is = g_hash_table_lookup(new->by_row, new_row);
    g_autoptr(GList) gone = values_not_in(was->of[trait], is->of[trait]);
    g_autoptr(GList) come = values_not_in(is->of[trait], was->of[trait]);

    if (was->incomplete[trait] || is->incomplete[trait] || (!gone && !come))
        return;
    append_side(out, was->of[trait], gone);
    append_side(g_string_append(out, " -> "), is->of[trait], come);
}
