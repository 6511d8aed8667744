#include "decode/shortfall.h"

void shortfall_add(struct shortfall *shortfall, const char *name)
{
    if (!shortfall->count++)
        g_strlcpy(shortfall->first, name, sizeof shortfall->first);
}

void shortfall_report(const struct shortfall *shortfall, const struct elf_file *file,
                      const char *what)
{
    if (shortfall->count == 1)
        notice_once("%s: %s is %s", file->path, shortfall->first, what);
    else if (shortfall->count)
        notice_once("%s: %s and %u more are %s", file->path, shortfall->first, shortfall->count - 1,
                    what);
}
