#include "output/profile_page.h"

#include <string.h>

/* Defines `name` as the text of some files of page/, one after another. */
#define EMBED(name, files) \
    extern const char(name)[]; \
    __asm__(".pushsection .rodata\n.globl " #name "\n" #name ":\n" files ".byte 0\n.popsection")
#define PART(file) ".incbin \"user/output/page/" file "\"\n"

/* clang-format off */
EMBED(profile_page_body, PART("body.html"));
EMBED(profile_page_style, PART("colors.css") PART("layout.css") PART("tables.css")
                          PART("charts.css"));
EMBED(profile_page_script, PART("text.js") PART("elements.js") PART("canvas.js") PART("table.js")
                           PART("overview.js") PART("wall_time.js") PART("steps.js")
                           PART("call_tree.js") PART("flame_graph.js") PART("row_totals.js")
                           PART("row_tables.js") PART("main.js"));
/* clang-format on */

static void append_hash(GString *out, const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;

    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *base64 = g_base64_encode(digest, size);
    g_string_append_printf(out, "'sha256-%s'", base64);
}

/* The browser is to run only our own style and script, load nothing, and parse no string as HTML.
 */
static void append_policy(GString *out)
{
    g_string_append(out, "<meta http-equiv=\"Content-Security-Policy\" content=\""
                         "default-src 'none'; base-uri 'none'; form-action 'none'; "
                         "require-trusted-types-for 'script'; style-src ");
    append_hash(out, profile_page_style);
    g_string_append(out, "; script-src ");
    append_hash(out, profile_page_script);
    g_string_append(out, "\">\n");
}

/* Only a '<' can end a script element or change how it is parsed. JSON has that character only in
 * strings, where an escape means the same. */
static void append_data(GString *out, const char *json)
{
    g_string_append(out, "<script id=\"profile\" type=\"application/json\">");
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1)
        g_string_append(g_string_append_len(out, json, bracket - json), "\\u003c");
    g_string_append(g_string_append(out, json), "</script>\n");
}

void profile_page_append(GString *out, const char *json)
{
    g_string_append(out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n");
    append_policy(out);
    g_string_append_printf(out,
                           "<meta name=\"viewport\" content=\"width=device-width\">\n"
                           "<title>tensortrace profile</title>\n<style>%s</style>\n%s",
                           profile_page_style, profile_page_body);
    append_data(out, json);
    g_string_append_printf(out, "<script type=\"module\">%s</script>\n</html>\n",
                           profile_page_script);
}
