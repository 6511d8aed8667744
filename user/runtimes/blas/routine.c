#include "runtimes/blas/routine.h"

#include <string.h>

/* Each prefix also with "scipy_". That prefix alone would match all of LAPACK too. */
#define AND_SCIPY(prefix) prefix, "scipy_" prefix

const char *const routine_prefixes[] = {AND_SCIPY("cblas_"),
                                        AND_SCIPY("sgem"),
                                        AND_SCIPY("dgem"),
                                        AND_SCIPY("cgem"),
                                        AND_SCIPY("zgem"),
                                        AND_SCIPY("hgemm"),
                                        AND_SCIPY("sbgem"),
                                        AND_SCIPY("gemm_"),
                                        "dnnl_sgemm",
                                        "dnnl_gemm_",
                                        NULL};

#define NAME_PATTERN \
    "^(?:scipy_)?(?<name>(?<interface>cblas_|dnnl_)?(?<letter>sb|[sdczh])?(?<base>gem[mv])(?:3m)?" \
    "(?:_(?<types>[a-z0-9]+32))?(?<form>_batch_strided|_batch|_compute)?)(?<wide>_?64)?(?<end>_?)" \
    "$"

static const struct precision precisions[] = {
    {"s", {TT_F32, TT_F32, TT_F32}, {4, 4, 4}},
    {"d", {TT_F64, TT_F64, TT_F64}, {8, 8, 8}},
    {"c", {TT_C64, TT_C64, TT_C64}, {8, 8, 8}},
    {"z", {TT_C128, TT_C128, TT_C128}, {16, 16, 16}},
    {"h", {TT_F16, TT_F16, TT_F16}, {2, 2, 2}},
    {"sb", {TT_BF16, TT_BF16, TT_F32}, {2, 2, 4}},
    {"bf16bf16f32", {TT_BF16, TT_BF16, TT_F32}, {2, 2, 4}},
    {"f16f16f32", {TT_F16, TT_F16, TT_F32}, {2, 2, 4}},
    {"e4m3e4m3f32", {TT_F8_E4M3, TT_F8_E4M3, TT_F32}, {1, 1, 4}},
    {"e5m2e5m2f32", {TT_F8_E5M2, TT_F8_E5M2, TT_F32}, {1, 1, 4}},
    {"u8s8s32", {TT_U8, TT_I8, TT_I32}, {1, 1, 4}},
    {"s8s8s32", {TT_I8, TT_I8, TT_I32}, {1, 1, 4}},
};

/* A parameter list has a letter for each argument, in Fortran's order. These stand for the fields
 * of enum blas_field; `s` is a scalar factor, and a dot anything else. */
static const char field_letters[BLAS_FIELD_COUNT + 1] = "LtumnkabcABCzg";

static const char *parameters_of(const char *base, const char *form, bool integers)
{
    static const char *const lists[][3] = {
        {"gemm", "", "tumnks.a.bs.c"},
        {"gemm", "_compute", "tumnk.a.bs.c"},
        {"gemm", "_batch", "tumnk..a.b..cgz"},
        {"gemm", "_batch_strided", "tumnks.aA.bBs.cCz"},
        {"gemv", "", "tmns.a.bs.c"},
        {"gemv", "_batch", "tmn..a.b..cgz"},
        {"gemv", "_batch_strided", "tmns.aA.bBs.cCz"},
    };

    if (integers)
        return *form ? NULL : "tu.mnks.a..b.s.c";
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (strcmp(lists[i][0], base) == 0 && strcmp(lists[i][1], form) == 0)
            return lists[i][2];
    return NULL;
}

static const struct precision *precision_of(const char *spelling)
{
    for (size_t i = 0; i < G_N_ELEMENTS(precisions); i++)
        if (strcmp(precisions[i].spelling, spelling) == 0)
            return &precisions[i];
    return NULL;
}

static uint8_t size_of(enum blas_field field, enum blas_interface interface, bool wide)
{
    if (field <= BLAS_TRANSB)
        return interface == INTERFACE_CBLAS ? sizeof(int) : sizeof(char);
    return wide || interface == INTERFACE_DNNL ? sizeof(int64_t) : sizeof(int32_t);
}

static void place_arguments(struct routine *routine, const char *parameters, bool wide)
{
    const bool fortran = routine->interface == INTERFACE_FORTRAN, grouped = strchr(parameters, 'g');
    /* C passes a complex factor by reference, and MKL a half as an integer. */
    const bool scalars_are_floats =
        !fortran && !routine_is_complex(routine) && routine->precision->dtypes[2] != TT_F16;
    struct blas_argument *arguments = routine->signature.arguments;
    uint8_t position = 0;

    if (routine->interface == INTERFACE_CBLAS)
        arguments[BLAS_LAYOUT] = (struct blas_argument){BLAS_BY_VALUE, position++, sizeof(int)};
    for (const char *letter = parameters; *letter; letter++) {
        const char *known = strchr(field_letters, *letter);
        if (known) {
            const enum blas_field field = known - field_letters;
            const enum blas_passing passing = grouped && field != BLAS_GROUPS ? BLAS_PER_GROUP
                                              : fortran                       ? BLAS_BY_REFERENCE
                                                                              : BLAS_BY_VALUE;
            arguments[field] =
                (struct blas_argument){passing, position, size_of(field, routine->interface, wide)};
        }
        position += *letter != 's' || !scalars_are_floats;
    }
}

/* Empty for a part that the name lacks. It lasts as long as `parts`. */
static const char *part_of(const GMatchInfo *match, const char *name, GPtrArray *parts)
{
    char *part = g_match_info_fetch_named(match, name);

    g_ptr_array_add(parts, part);
    return part ? part : "";
}

bool routine_parse(struct routine *routine, const char *symbol, bool wide)
{
    static GRegex *pattern;
    g_autoptr(GMatchInfo) match = NULL;

    if (!pattern)
        pattern = g_regex_new(NAME_PATTERN, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    if (!g_regex_match(pattern, symbol, 0, &match))
        return false;

    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    const char *interface = part_of(match, "interface", parts),
               *base = part_of(match, "base", parts);
    g_autofree char *spelling =
        g_strconcat(part_of(match, "letter", parts), part_of(match, "types", parts), NULL);
    *routine = (struct routine){.interface = !*interface         ? INTERFACE_FORTRAN
                                             : *interface == 'c' ? INTERFACE_CBLAS
                                                                 : INTERFACE_DNNL,
                                .precision = precision_of(spelling),
                                .is_gemv = strcmp(base, "gemv") == 0};
    /* A bare `sgemm` may be anybody's function, with any parameters. */
    if (!routine->precision || (!*interface && !*part_of(match, "end", parts)))
        return false;
    const char *parameters =
        parameters_of(base, part_of(match, "form", parts), routine->precision->dtypes[2] == TT_I32);
    if (!parameters)
        return false;
    g_strlcpy(routine->name, part_of(match, "name", parts), sizeof routine->name);
    place_arguments(routine, parameters, wide || *part_of(match, "wide", parts));
    return true;
}
