#include "analysis/profile_json.h"

#include "analysis/profile_text.h"
#include "base/text.h"

#include <math.h>

static void add_key(GString *out, const char *key)
{
    g_string_append_printf(out, "%s\"%s\":", out->str[out->len - 1] == '{' ? "" : ",", key);
}

void json_add_text(GString *out, const char *key, const char *text)
{
    if (!*text)
        return;
    add_key(out, key);
    text_append_json(out, text);
}

void json_add_count(GString *out, const char *key, uint64_t count)
{
    add_key(out, key);
    text_append_unsigned(out, count);
}

void json_add_real(GString *out, const char *key, double real)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    if (!isfinite(real))
        return;
    add_key(out, key);
    g_string_append(out, g_ascii_formatd(digits, sizeof digits, "%.15g", real));
}

static void add_if_known(GString *out, const char *key, uint64_t count)
{
    if (count)
        json_add_count(out, key, count);
}

void json_add_row_key(GString *out, const struct row_key *key)
{
    json_add_text(out, "host", key->host);
    add_if_known(out, "pid", key->pid);
    add_if_known(out, "tid", key->tid);
    json_add_text(out, "runtime", key->runtime);
    json_add_text(out, "kind", *key->name ? kind_names(key->kind)->json : "");
    json_add_text(out, "component", key->component);
    json_add_text(out, "name", key->name);
    json_add_text(out, "tensors", key->shapes);
}

static void add_row(GString *out, const struct row *row, uint64_t whole_ns)
{
    json_add_row_key(out, &row->key);
    json_add_count(out, "calls", row->calls);
    json_add_count(out, "failed", row->failed);
    if (row->timed) {
        json_add_count(out, "total_ns", row->total_ns);
        json_add_count(out, "self_ns", row->self_ns);
        json_add_real(out, "share", (double)row->self_ns / (double)MAX(whole_ns, 1));
    }
    if (row->durations.count) {
        json_add_count(out, "mean_ns", row->durations.sum_ns / row->durations.count);
        json_add_count(out, "p50_ns", row->p50_ns);
        json_add_count(out, "p99_ns", row->p99_ns);
        json_add_count(out, "max_ns", row->durations.max_ns);
    }
    add_if_known(out, "device_ns", row->device_ns);
    json_add_real(out, "gflops", figure_of(row, FIGURE_GFLOPS));
}

static void add_pool(GString *out, const struct pool *pool)
{
    json_add_text(out, "host", pool->host);
    json_add_count(out, "pid", pool->pid);
    json_add_text(out, "runtime", pool->runtime);
    json_add_text(out, "engine", pool->engine);
    json_add_count(out, "allocations", pool->allocations);
    json_add_count(out, "allocated_bytes", pool->allocated_bytes);
    json_add_count(out, "peak_bytes", pool->peak_bytes);
    json_add_count(out, "live_bytes", pool->live_bytes);
}

static void add_counts(GString *out, const struct profile *profile)
{
    json_add_count(out, "elapsed_ns", profile->last_ns - profile->first_ns);
    json_add_count(out, "events", profile->events);
    json_add_count(out, "lost", profile->lost);
    json_add_count(out, "unfinished", profile->unfinished);
    json_add_count(out, "gaps", profile->by_kind[KIND_GAP]);
    add_if_known(out, "gap_ns", profile->gap_ns);
    if (profile->estimated)
        g_string_append(out, ",\"estimated\":true");
    json_add_count(out, "errors", profile->by_kind[TT_KIND_ERROR]);
    json_add_count(out, "warnings", profile->by_kind[TT_KIND_WARN]);
    json_add_count(out, "findings", profile->by_kind[KIND_FINDING]);
    json_add_count(out, "compilations", profile_compilations(profile));
    json_add_count(out, "compile_ns", profile->compile_ns);
    if (profile->work.flops > 0)
        json_add_count(out, "flops", (uint64_t)MIN(profile->work.flops, 0x1p63));
    add_if_known(out, "uncounted_operations", profile->work.uncounted);
}

void profile_append_json(GString *out, const struct profile *profile)
{
    g_autoptr(GArray) rows = tally_rows(profile->tally);
    const GPtrArray *pools = profile->pools.all;
    const uint64_t whole_ns = rows_self_ns(rows);

    g_string_append(out, "{\"kind\":\"summary\"");
    json_add_text(out, "by", grouping_names[profile->grouping]);
    add_counts(out, profile);
    g_string_append(out, ",\"memory\":[");
    for (unsigned i = 0; i < pools->len; i++) {
        add_pool(g_string_append(out, i ? ",{" : "{"), pools->pdata[i]);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "],\"rows\":[");
    for (unsigned i = 0; i < rows->len; i++) {
        add_row(g_string_append(out, i ? ",{" : "{"), row_at(rows, i), whole_ns);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}\n");
}
