#include "output/comparison_output.h"
#include "base/json.h"
#include "output/totals_json.h"
#include "output/totals_text.h"

#include <inttypes.h>

static uint64_t calls_of(const struct row *row)
{
    return row ? row->calls : 0;
}

static const char *status_of(const struct change *change)
{
    return !change->old ? "new" : !change->new ? "vanished" : "";
}

/* Empty if the trait is the same. */
static char *describe_trait(const struct comparison *comparison, const struct change *change,
                            enum trait trait)
{
    GString *text = g_string_new(NULL);

    if (change->old && change->new)
        traits_append_change(text, trait, comparison->old->traits, change->old,
                             comparison->new->traits, change->new);
    return g_string_free(text, false);
}

static void append_notes(GString *out, const struct comparison *comparison,
                         const struct change *change)
{
    const size_t start = out->len;

    g_string_append(out, status_of(change));
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        g_autofree char *text = describe_trait(comparison, change, trait);
        if (*text)
            g_string_append_printf(out, "%s%s: %s", out->len > start ? "; " : "",
                                   trait_names[trait], text);
    }
}

static void append_difference(GString *out, double old_ns, double new_ns)
{
    append_duration(g_string_append(out, new_ns > old_ns ? "+" : ""), new_ns - old_ns);
}

static void append_percent(GString *out, double old_ns, double new_ns)
{
    if (old_ns && new_ns)
        g_string_append_printf(out, "%+.1f%%", 100 * (new_ns / old_ns - 1));
}

static void add_change(struct table *table, const struct comparison *comparison,
                       const struct change *change)
{
    append_difference(table_add_cell(table), change->old_ns, change->new_ns);
    append_percent(table_add_cell(table), change->old_ns, change->new_ns);
    append_duration(table_add_cell(table), change->old_ns);
    append_duration(table_add_cell(table), change->new_ns);
    g_string_append_printf(table_add_cell(table), "%" PRIu64 " -> %" PRIu64, calls_of(change->old),
                           calls_of(change->new));
    table_add_key(table, change->key);
    append_notes(table_add_cell(table), comparison, change);
}

void comparison_append_text(GString *out, const struct comparison *comparison)
{
    static const char *const titles[] = {"CHANGE", "%", "OLD", "NEW", "CALLS"};
    g_autoptr(Table) table = table_new();

    for (size_t i = 0; i < G_N_ELEMENTS(titles); i++)
        table_add_column(table, titles[i], ALIGN_RIGHT);
    table_add_key_columns(table);
    table_add_column(table, "NOTES", ALIGN_LEFT);
    for (unsigned i = 0; i < comparison->changes->len; i++)
        add_change(table, comparison, change_at(comparison, i));
    table_append(table, out);

    append_duration(g_string_append(out, "\nwhole: "), comparison->old_ns);
    append_duration(g_string_append(out, " -> "), comparison->new_ns);
    append_percent(g_string_append(out, ", "), comparison->old_ns, comparison->new_ns);
    g_string_append_c(out, '\n');
    if (comparison->scale != 1)
        g_string_append_printf(out, "OLD times are multiplied by %.4g, to match the calls of NEW\n",
                               comparison->scale);
}

static void add_members(GString *out, const struct comparison *comparison,
                        const struct change *change)
{
    json_add_row_key(out, change->key);
    json_add_any_text(out, "status", status_of(change));
    json_add_count(out, "old_calls", calls_of(change->old));
    json_add_count(out, "new_calls", calls_of(change->new));
    json_add_real(out, "old_ns", change->old_ns);
    json_add_real(out, "new_ns", change->new_ns);
    for (enum trait trait = 0; trait < TRAIT_COUNT; trait++) {
        g_autofree char *text = describe_trait(comparison, change, trait);
        json_add_any_text(out, trait_names[trait], text);
    }
}

void comparison_append_json(GString *out, const struct comparison *comparison)
{
    g_string_append(out, "{\"kind\":\"diff\"");
    json_add_real(out, "scale", comparison->scale);
    json_add_real(out, "old_ns", comparison->old_ns);
    json_add_real(out, "new_ns", comparison->new_ns);
    g_string_append(out, ",\"rows\":[");
    for (unsigned i = 0; i < comparison->changes->len; i++) {
        add_members(g_string_append(out, i ? ",{" : "{"), comparison, change_at(comparison, i));
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}\n");
}
