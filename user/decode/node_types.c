#include "decode/node_types.h"

#include <string.h>

static union node_type padded(const char *text)
{
    union node_type type = {0};

    memcpy(type.text, text, strnlen(text, sizeof type.text));
    return type;
}

static void add_type(struct node_families *table, const char *text, uint64_t components)
{
    const union node_type type = padded(text);
    const uint64_t hash = node_type_hash(&type);
    struct node_family *first = &table->slots[hash % NODE_FAMILY_SLOTS], *slot = first;

    while (slot->components)
        slot++;
    g_assert(slot - first < NODE_FAMILY_TRIES);
    *slot = (struct node_family){hash, components};
}

static void add_variants(struct type_table *table, const char *type, uint64_t components)
{
    add_type(&table->hashed, type, components);
    for (unsigned i = 0; table->prefixes && table->prefixes[i]; i++) {
        g_autofree char *variant = g_strconcat(table->prefixes[i], type, NULL);
        add_type(&table->hashed, variant, components);
    }
}

static void *fill_table(void *pointer)
{
    struct type_table *table = pointer;

    for (const struct type_family *family = table->families; family->types; family++) {
        g_auto(GStrv) types = g_strsplit(family->types, " ", -1);
        for (char **type = types; *type; type++)
            add_variants(table, *type, family->components);
    }
    return &table->hashed;
}

const struct node_families *type_table_families(struct type_table *table)
{
    return g_once(&table->once, fill_table, table);
}

uint64_t type_table_components(struct type_table *table, const char *type)
{
    const union node_type key = padded(type);

    return node_components(type_table_families(table), &key);
}

bool type_table_any_admitted(const struct type_table *table, const struct tt_filter *filter)
{
    for (const struct type_family *family = table->families; family->types; family++)
        if (filter_admits(filter, TT_KIND_EXEC, family->components))
            return true;
    return filter_admits(filter, TT_KIND_EXEC, TT_OTHER);
}
