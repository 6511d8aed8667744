#include "sampling/meanings.h"

#include "base/table.h"
#include "decode/runtime.h"
#include "target/symbols.h"

#define MAX_NAME_BYTES 200
#define MAX_MEANINGS 65536 /* in one file; further functions are named after it */
#define INTERPRETER_LOOP "_PyEval_EvalFrameDefault"

static const char *const owners_files[] = {
    [OWNER_SYSTEM] = "/(lib(c|m|pthread|dl|rt)[.-]|ld-)[^/]*$",
    [OWNER_PYTHON] = "/(lib)?python[^/]*$|/lib-dynload/",
    [OWNER_OPENMP] = "/lib(g|i)?omp[^/]*$",
};

struct compiled {
    const struct runtime *runtime;
    const struct frame_pattern *pattern;
    GRegex *regex;
};

struct frame_matcher {
    GArray *patterns;
};

struct meanings {
    const struct frame_matcher *matcher;
    const struct elf_file *file;
    enum code_owner owner;
    char *unnamed;
    GHashTable *by_name;
    GHashTable *memos; /* the place of each, by struct runtime_frames */
};

static void clear_compiled(void *compiled)
{
    g_regex_unref(((struct compiled *)compiled)->regex);
}

struct frame_matcher *frame_matcher_new(void)
{
    struct frame_matcher *matcher = g_new(struct frame_matcher, 1);

    matcher->patterns = g_array_new(false, false, sizeof(struct compiled));
    g_array_set_clear_func(matcher->patterns, clear_compiled);
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        const struct runtime_frames *frames = (*runtime)->frames;
        for (unsigned i = 0; frames && frames->patterns[i].name; i++) {
            const struct compiled compiled = {*runtime, &frames->patterns[i],
                                              g_regex_new(frames->patterns[i].name, 0, 0, NULL)};
            g_array_append_val(matcher->patterns, compiled);
        }
    }
    return matcher;
}

void frame_matcher_free(struct frame_matcher *matcher)
{
    g_array_unref(matcher->patterns);
    g_free(matcher);
}

void meaning_free(void *pointer)
{
    struct meaning *meaning = pointer;

    for (enum frame_role role = 0; role < FRAME_ROLES; role++)
        g_free(meaning->texts[role]);
    g_free(meaning->node);
    g_free(meaning->name);
    g_free(meaning);
}

/* Valid UTF-8 on one line, of a bounded length. */
static char *tidy_name(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    GString *text = g_string_new(g_strdelimit(valid, "\n", ' '));

    shorten_text(text, MAX_NAME_BYTES);
    return g_string_free(text, false);
}

struct meanings *meanings_new(const struct frame_matcher *matcher, const char *path,
                              const struct elf_file *file)
{
    struct meanings *meanings = g_new(struct meanings, 1);
    g_autofree char *base = g_path_get_basename(path);

    *meanings =
        (struct meanings){matcher,
                          file,
                          OWNER_OTHER,
                          g_strdup_printf("[%s]", base),
                          g_hash_table_new_full(g_str_hash, g_str_equal, NULL, meaning_free),
                          g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    for (enum code_owner owner = OWNER_SYSTEM; owner < G_N_ELEMENTS(owners_files); owner++)
        if (g_regex_match_simple(owners_files[owner], path, G_REGEX_RAW, 0))
            meanings->owner = owner;
    return meanings;
}

static void free_memo(void *frames, void *memo, G_GNUC_UNUSED void *unused)
{
    if (*(void **)memo)
        ((const struct runtime_frames *)frames)->free_memo(*(void **)memo);
}

static void **memo_of(struct meanings *meanings, const struct runtime_frames *frames)
{
    if (!g_hash_table_contains(meanings->memos, frames))
        g_hash_table_insert(meanings->memos, (void *)frames, g_new0(void *, 1));
    return g_hash_table_lookup(meanings->memos, frames);
}

void meanings_free(struct meanings *meanings)
{
    g_hash_table_foreach(meanings->memos, free_memo, NULL);
    g_hash_table_unref(meanings->memos);
    g_hash_table_unref(meanings->by_name);
    g_free(meanings->unnamed);
    g_free(meanings);
}

static void apply(struct meanings *meanings, const struct compiled *compiled,
                  struct meaning *meaning)
{
    const struct runtime_frames *frames = compiled->runtime->frames;
    const enum frame_role role = compiled->pattern->role;
    g_autoptr(GMatchInfo) match = NULL;

    if (meaning->texts[role] || !g_regex_match(compiled->regex, meaning->name, 0, &match))
        return;
    meaning->texts[role] = g_match_info_expand_references(match, compiled->pattern->text, NULL);
    if (role != FRAME_OPERATION && role != FRAME_GRAPH && role != FRAME_NODE)
        return;
    meaning->runtime = compiled->runtime->name;
    meaning->components = role == FRAME_GRAPH ? TT_GRAPH : TT_OTHER;
    if (role == FRAME_OPERATION && frames->name_operation) {
        g_autofree char *text = meaning->texts[role];
        meaning->texts[role] = frames->name_operation(meanings->file, memo_of(meanings, frames),
                                                      text, &meaning->components);
    }
}

const struct meaning *meanings_find(struct meanings *meanings, const char *symbol)
{
    const GArray *patterns = meanings->matcher->patterns;
    const bool is_named = symbol && g_hash_table_size(meanings->by_name) < MAX_MEANINGS;
    g_autofree char *whole = is_named ? symbol_short_name(symbol) : g_strdup(meanings->unnamed);
    g_autofree char *name = tidy_name(whole);
    struct meaning *meaning = g_hash_table_lookup(meanings->by_name, name);

    if (meaning)
        return meaning;
    meaning = g_new(struct meaning, 1);
    *meaning = (struct meaning){.owner = meanings->owner,
                                .is_interpreter_loop = g_str_has_prefix(name, INTERPRETER_LOOP)};
    meaning->name = g_steal_pointer(&name);
    for (unsigned i = 0; is_named && i < patterns->len; i++)
        apply(meanings, &g_array_index(patterns, struct compiled, i), meaning);
    g_hash_table_insert(meanings->by_name, meaning->name, meaning);
    return meaning;
}

const char *meanings_name_code(struct meanings *meanings, uint64_t address)
{
    const char *name = NULL;

    for (const struct runtime *const *runtime = runtimes; *runtime && !name; runtime++) {
        const struct runtime_frames *frames = (*runtime)->frames;
        if (frames && frames->name_function)
            name = frames->name_function(meanings->file, memo_of(meanings, frames), address);
    }
    return name;
}

struct meaning *meanings_read_node(struct meanings *meanings, const struct meaning *function,
                                   const struct sampled_call *call)
{
    const struct runtime_frames *frames = runtime_by_name(function->runtime)->frames;
    struct sampled_node node;

    if (!frames->read_node ||
        !frames->read_node(meanings->file, memo_of(meanings, frames), call, &node))
        return NULL;
    struct meaning *meaning = g_new(struct meaning, 1);

    *meaning = (struct meaning){g_strdup(function->name),
                                function->owner,
                                .texts[FRAME_OPERATION] = node.type,
                                .runtime = function->runtime,
                                .components = node.components,
                                .is_node = true,
                                .node = node.name};
    return meaning;
}
