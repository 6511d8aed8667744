#include "decode/runtime.h"

bool source_is_adapter(const struct source *source)
{
    return source->runtime && !source->runtime->reads_header;
}

bool source_is_header(const struct source *source)
{
    return source->runtime && source->runtime->reads_header;
}

bool source_is_selected(const struct source *source, const struct selection *selection)
{
    for (unsigned i = 0; source->runtime && i < source->names->len; i++)
        if (selection_has_runtime(selection, source->names->pdata[i]))
            return true;
    return false;
}
