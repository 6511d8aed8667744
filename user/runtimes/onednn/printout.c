#include "runtimes/onednn/printout.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TEXT 1024
#define ENDING ",%s:%d\n"

struct search {
    const struct library *library;
    const struct exploration *from;
    struct printout *printout;
};

/* Writable memory may have changed since it was loaded. */
static char *constant_text(const struct library *library, uint64_t address, uint64_t load_address)
{
    return address && !elf_offset_of(library->file, address - load_address, PF_W)
               ? elf_read_string(library->file, address - load_address, MAX_TEXT)
               : NULL;
}

/* The next conversion from `at` on, or NULL. Its letter is at `*letter`. */
static const char *next_conversion(const char *at, const char **letter)
{
    at = strchr(at, '%');
    if (at)
        *letter = at + 1 + strspn(at + 1, "0123456789.-+# hlzjt");
    return at && **letter ? at : NULL;
}

static bool takes_integer_register(char letter)
{
    return strchr("%fFgGeEaA", letter) == NULL;
}

/* A message's format begins with its stamp, which follows a prefix before 3.6. */
static const char *past_stamp(const char *format)
{
    static const char *const starts[] = {"onednn_verbose%s,", "%s"};

    for (size_t i = 0; format && i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(format, starts[i]) && g_str_has_suffix(format, ENDING))
            return format + strlen(starts[i]);
    return NULL;
}

static void read_call(struct path *path, const char *format, unsigned first,
                      struct printout *printout)
{
    *printout = (struct printout){.format = g_strndup(format, strlen(format) - 1)};
    for (const char *letter; next_conversion(format, &letter); format = letter + 1)
        if (takes_integer_register(*letter) && printout->count < MAX_PRINTED_VALUES) {
            printout->values[printout->count] = path_argument(path, first + printout->count);
            printout->count++;
        }
}

/* Paths that reach the same message may disagree on a value. One that reaches another message has
 * run on past a call that never returns. */
static void merge(struct printout *kept, const struct printout *other)
{
    if (strcmp(kept->format, other->format) != 0 ||
        (uint32_t)kept->values[kept->count - 1].value !=
            (uint32_t)other->values[kept->count - 1].value)
        return;
    for (unsigned i = 0; i < kept->count; i++)
        if (kept->values[i].is_known &&
            (!other->values[i].is_known || other->values[i].value != kept->values[i].value))
            kept->values[i] = (struct path_value){0};
}

static void keep(struct printout *kept, struct printout found)
{
    if (!kept->format && found.count) {
        *kept = found;
        return;
    }
    if (kept->format)
        merge(kept, &found);
    g_free(found.format);
}

/* The compiler drops constant arguments of oneDNN's own printing functions. So a call that is given
 * a format or a file is followed as far as the C library. */
static enum call_choice at_call(struct path *path, struct path_call *call, void *context)
{
    const struct search *search = context;
    const uint64_t load_address = search->from->load_address;
    struct printout found;

    if (call->callee && call->callee - load_address == search->library->get_verbose)
        return CALL_END_PATH;
    for (unsigned place = 0; place < EVALUATOR_ARGUMENTS; place++) {
        g_autofree char *text =
            constant_text(search->library, path_argument(path, place).value, load_address);
        if (call->callee && text && (past_stamp(text) || g_str_has_prefix(text, "src/")))
            return CALL_ENTER;
        if (past_stamp(text)) {
            read_call(path, past_stamp(text), place + 2, &found);
            keep(search->printout, found);
            return CALL_END_PATH;
        }
    }
    /* The first call asks whether time stamps are on. */
    call->result.is_known = call->number == 0;
    return CALL_SKIP;
}

static bool read_thread(uint64_t address, void *bytes, size_t size, void *context)
{
    const struct exploration *from = ((const struct search *)context)->from;

    return from->read && from->read(address, bytes, size, from->context);
}

bool printout_find(const struct library *library, struct exploration from,
                   struct printout *printout)
{
    struct search search = {library, &from, printout};
    struct exploration exploration = from;

    *printout = (struct printout){0};
    exploration.read = read_thread;
    exploration.at_call = at_call;
    exploration.context = &search;
    explore(library->evaluator, &exploration);
    return printout->format;
}

static char *integer_text(const char *conversion, const char *letter, uint64_t value)
{
    const size_t modifiers = letter - conversion - 1;

    if (strspn(conversion + 1, "lzjt") != modifiers)
        return NULL;
    if (*letter == 'd' || *letter == 'i')
        return g_strdup_printf("%" PRId64, modifiers ? (int64_t)value : (int32_t)value);
    return *letter == 'u' ? g_strdup_printf("%" PRIu64, modifiers ? value : (uint32_t)value) : NULL;
}

char *printout_format(const struct library *library, const struct printout *printout,
                      uint64_t load_address, const char *const *texts)
{
    GString *out = g_string_new(NULL);
    const char *at = printout->format, *letter;
    unsigned index = 0;

    for (const char *conversion; (conversion = next_conversion(at, &letter)); at = letter + 1) {
        g_autofree char *text = *letter == '%' ? g_strdup("%") : NULL;
        if (takes_integer_register(*letter) && index < printout->count) {
            const struct path_value *value = &printout->values[index];
            text = !value->is_known ? g_strdup(texts[index])
                   : *letter == 's' ? constant_text(library, value->value, load_address)
                                    : integer_text(conversion, letter, value->value);
            index++;
        }
        g_string_append_len(out, at, conversion - at);
        g_string_append(out, text ? text : LEFT_OUT);
    }
    return g_string_free(g_string_append(out, at), false);
}
