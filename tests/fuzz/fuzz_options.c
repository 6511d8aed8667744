/* An input is the value of an option, and each parser gets it. One that fails must say why. */
#include "fuzz.h"

#include "cli/component_list.h"
#include "cli/options.h"
#include "cli/units.h"
#include "cli/verbose_spec.h"
#include "cli/words.h"

#include <netdb.h>

int __real_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found);

/* No name that the fuzzer makes up may reach a name server. */
int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    struct addrinfo numeric = *hints;

    numeric.ai_flags |= AI_NUMERICHOST | AI_NUMERICSERV;
    return __real_getaddrinfo(host, service, &numeric, found);
}

static bool check(bool parsed, GError **error)
{
    g_assert(parsed ? !*error : *error && *(*error)->message);
    g_clear_error(error);
    return parsed;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = g_strndup((const char *)bytes, size);
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    g_auto(Selection) selection;
    uint64_t number, included = 0, excluded = 0;
    struct address address;
    GError *error = NULL;
    double fraction;

    selection_init(&selection);
    check(verbose_spec_apply(&selection, text, &error), &error);
    check(words_find(text, grouping_names, "key", &error) >= 0, &error);
    check(address_parse(text, &address, &error), &error);
    check(parse_time(text, 0, &number, &error), &error);
    check(parse_size(text, &number, &error), &error);
    if (check(component_list_parse(text, &included, &excluded, &error), &error))
        g_assert(included | excluded);
    if (check(parse_count(text, 1, 1000, &number, &error), &error))
        g_assert(number >= 1 && number <= 1000);
    if (check(parse_percent(text, &fraction, &error), &error))
        g_assert(fraction >= 0);
    if (check(parse_pids(text, pids, &error), &error))
        g_assert(pids->len && g_array_index(pids, pid_t, 0) > 0);
    return 0;
}
