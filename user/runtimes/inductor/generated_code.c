#include "runtimes/inductor/generated_code.h"

#include <string.h>

#define DEFINITION " = async_compile.cpp_pybinding("
#define QUOTES "'''"
#define BINDINGS "// Python bindings to call kernel()"
#define SIGNATURE " kernel("
#define MAX_NAME_BYTES 1024

static const char *name_before(const char *text, const char *end)
{
    const char *name = end;

    while (name > text && end - name < MAX_NAME_BYTES &&
           (g_ascii_isalnum(name[-1]) || name[-1] == '_'))
        name--;
    return name;
}

void wrapper_visit_kernels(char *wrapper, kernel_visitor *visit, void *context)
{
    for (char *rest = wrapper, *definition; (definition = strstr(rest, DEFINITION));) {
        const char *name = name_before(rest, definition);
        char *opening = strstr(definition, QUOTES);
        char *closing = opening ? strstr(opening + strlen(QUOTES), QUOTES) : NULL;
        if (!closing)
            return;
        *definition = *closing = '\0';
        if (*name)
            visit(name, g_strstrip(opening + strlen(QUOTES)), context);
        rest = closing + 1;
    }
}

const char *kernel_file_source(char *file)
{
    char *bindings = strstr(file, BINDINGS);

    if (bindings)
        *bindings = '\0';
    return g_strstrip(file);
}

static uint8_t use_of(const char *parameter)
{
    if (strstr(parameter, "const "))
        return PARAMETER_READ;
    return PARAMETER_WRITTEN | (strstr(parameter, "in_out_ptr") ? PARAMETER_READ : 0);
}

void kernel_source_uses(const char *source, uint8_t uses[INDUCTOR_MAX_OBJECTS])
{
    const char *signature = strstr(source, "extern \"C\"");
    const char *next = signature ? strstr(signature, SIGNATURE) : NULL;

    memset(uses, PARAMETER_READ, INDUCTOR_MAX_OBJECTS);
    for (unsigned i = 0; next && i < INDUCTOR_MAX_OBJECTS; i++) {
        const size_t length = strcspn(next, ",)");
        g_autofree char *parameter = g_strndup(next, length);
        uses[i] = use_of(parameter);
        next = next[length] == ',' ? next + length + 1 : NULL;
    }
}
