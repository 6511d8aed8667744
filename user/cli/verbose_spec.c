#include "cli/verbose_spec.h"

#include "cli/units.h"
#include "cli/words.h"

#include <string.h>

#define KIND(name) KIND_BIT(TT_KIND_##name)
#define MAX_DEBUG_LEVEL 255

enum action {
    ADD_LEVEL,
    ADD_NAMED,
    ADD_VARS,
    ADD_INDEX,
    CLEAR,
    ADD_ALL,
    SET_DEBUG_LEVEL,
    SET_FILTER
};

static const struct word {
    const char *name;
    enum action action;
    uint64_t kinds;
} words[] = {
    {"0", CLEAR, 0},
    {"none", CLEAR, 0},
    {"1", ADD_LEVEL, DEFAULT_KINDS},
    {"2", ADD_LEVEL, DEFAULT_KINDS | KIND(CREATE) | KIND(COMPILE)},
    {"all", ADD_ALL, TARGET_KINDS},
    {"-1", ADD_ALL, TARGET_KINDS},
    {"error", ADD_NAMED, KIND(ERROR)},
    {"warn", ADD_NAMED, KIND(WARN)},
    {"check", ADD_NAMED, KIND(CREATE_CHECK) | KIND(EXEC_CHECK)},
    {"dispatch", ADD_NAMED, KIND(DISPATCH)},
    {"profile", ADD_NAMED, KIND(CREATE) | KIND(EXEC)},
    {"profile_create", ADD_NAMED, KIND(CREATE)},
    {"profile_exec", ADD_NAMED, KIND(EXEC)},
    {"dump-exec", ADD_NAMED, KIND(EXEC)},
    {"profile_externals", ADD_NAMED, KIND(EXTERNAL)},
    {"debuginfo", SET_DEBUG_LEVEL, KIND(DEBUGINFO)},
    {"filter", SET_FILTER, 0},
    {"info", ADD_NAMED, KIND(INFO)},
    {"verbose", ADD_NAMED, KIND(INFO)},
    {"memory", ADD_NAMED, KIND(MEMORY)},
    {"dump-gc", ADD_NAMED, KIND(MEMORY)},
    {"compile", ADD_NAMED, KIND(COMPILE)},
    {"dump-cc", ADD_NAMED, KIND(COMPILE)},
    {"load", ADD_NAMED, KIND(LOAD) | KIND(REALIZATION)},
    {"trace_loads", ADD_NAMED, KIND(LOAD) | KIND(REALIZATION)},
    {"store", ADD_NAMED, KIND(STORE) | KIND(REALIZATION)},
    {"trace_stores", ADD_NAMED, KIND(STORE) | KIND(REALIZATION)},
    {"realization", ADD_NAMED, KIND(REALIZATION)},
    {"trace_realizations", ADD_NAMED, KIND(REALIZATION)},
    {"vars", ADD_VARS, KIND(VAR)},
    {"index", ADD_INDEX, KIND(VAR)},
    {"call", ADD_NAMED, KIND(CALL)},
    {"stack", ADD_NAMED, KIND(CALL)},
    {"tensor", ADD_NAMED, KIND(TENSOR)},
    {"backward", ADD_NAMED, KIND_BIT(KIND_BACKWARD)},
    {"sample", ADD_NAMED, SAMPLED_KINDS},
    {"step", ADD_NAMED, KIND_BIT(KIND_STEP)},
    {"range", ADD_NAMED, KIND_BIT(KIND_RANGE)},
};

void verbose_spec_reset(struct selection *selection)
{
    selection->filter.kinds = KIND(ERROR);
}

/* The expression is searched in each component's name, never in a line. */
static bool set_filter(struct tt_filter *filter, const char *pattern, GError **error)
{
    g_autoptr(GError) cause = NULL;
    /* Unless it is raw, GLib trusts a pattern to be UTF-8. */
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_EXTENDED, 0, &cause);
    uint64_t matched = 0;

    if (!regex)
        return fail(error, "filter '%s' is not a regular expression: %s", pattern, cause->message);
    if (!*pattern)
        return true;
    for (unsigned bit = 0; bit < 64; bit++) {
        const char *name = component_bit_name(bit);
        if (name && UINT64_C(1) << bit != TT_GEMM && g_regex_match(regex, name, 0, NULL))
            matched |= UINT64_C(1) << bit;
    }
    if (!matched)
        notice("warning: filter '%s' matches no component, so no operation is shown; to select by "
               "name, use -n",
               pattern);
    filter->matched = components_with_primitives(matched);
    return true;
}

static const struct word *find_word(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(words) + 1] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        names[i] = words[i].name;
    const int index = words_find(name, names, "word", error);
    return index < 0 ? NULL : &words[index];
}

static bool apply_word(struct selection *selection, char *text, GError **error)
{
    struct tt_filter *filter = &selection->filter;
    char *value = text;
    const struct word *word = find_word(strsep(&value, "="), error);

    if (!word)
        return false;
    const bool takes_value = word->action == SET_DEBUG_LEVEL || word->action == SET_FILTER;
    if (takes_value && !value)
        return fail(error, "'%s' needs a value, as in %s=%s", word->name, word->name,
                    word->action == SET_FILTER ? "conv" : "1");
    if (value && !takes_value)
        return fail(error, "'%s' takes no value; drop '=%s'", word->name, value);

    filter->kinds |= word->kinds;
    switch (word->action) {
    case CLEAR:
        filter->kinds = filter->debug_level = selection->named_kinds = selection->var_forms = 0;
        return true;
    case ADD_ALL:
        filter->debug_level = MAX_DEBUG_LEVEL;
        selection->var_forms |= VAR_FORM_INDEX;
        return true;
    case ADD_LEVEL:
        return true;
    case SET_FILTER:
        return set_filter(filter, g_strstrip(value), error);
    case ADD_VARS:
    case ADD_INDEX:
        selection->var_forms |= word->action == ADD_VARS ? VAR_FORM_VARS : VAR_FORM_INDEX;
        G_GNUC_FALLTHROUGH;
    default:
        selection->named_kinds |= word->kinds;
        return !value || parse_count(value, 0, MAX_DEBUG_LEVEL, &filter->debug_level, error);
    }
}

bool verbose_spec_apply(struct selection *selection, const char *spec, GError **error)
{
    g_auto(GStrv) items = words_split(spec);

    if (!items[0])
        return fail(error, "no word was given; try 1, 2 or all");
    for (char **item = items; *item; item++)
        if (!apply_word(selection, *item, error))
            return false;
    return true;
}
