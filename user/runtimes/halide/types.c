#include "runtimes/halide/types.h"

#include "event/names.h"

#include <glib.h>
#include <string.h>

static const struct {
    uint8_t dtype, code, bits;
} types[] = {
    {TT_F32, HALIDE_FLOAT, 32}, {TT_F64, HALIDE_FLOAT, 64},      {TT_F16, HALIDE_FLOAT, 16},
    {TT_U8, HALIDE_UINT, 8},    {TT_U16, HALIDE_UINT, 16},       {TT_U32, HALIDE_UINT, 32},
    {TT_U64, HALIDE_UINT, 64},  {TT_I8, HALIDE_INT, 8},          {TT_I16, HALIDE_INT, 16},
    {TT_I32, HALIDE_INT, 32},   {TT_I64, HALIDE_INT, 64},        {TT_BF16, HALIDE_BFLOAT, 16},
    {TT_BOOL, HALIDE_UINT, 1},  {TT_POINTER, HALIDE_HANDLE, 64},
};

enum tt_dtype halide_dtype(struct halide_type type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (types[i].code == type.code && types[i].bits == type.bits)
            return types[i].dtype;
    return TT_DTYPE_UNKNOWN;
}

bool halide_type_named(const char *dtype, struct halide_type *type)
{
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (strcmp(dtype_name(types[i].dtype), dtype) == 0) {
            *type = (struct halide_type){types[i].code, types[i].bits, 1};
            return true;
        }
    }
    return false;
}
