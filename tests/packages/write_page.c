/* Usage: write_page PROFILE.json > page.html */
#include "output/profile_page.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    g_autoptr(GString) page = g_string_new("");
    g_autofree char *json = NULL;

    if (argc != 2 || !g_file_get_contents(argv[1], &json, NULL, NULL))
        return 1;
    profile_page_append(page, json);
    return fwrite(page->str, 1, page->len, stdout) != page->len;
}
