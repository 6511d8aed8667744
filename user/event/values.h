/* The contents of a tensor as nested lists, with `...` where a limit left elements out. */
#pragma once

#include "event/event.h"

enum values_style {
    VALUES_COMPACT, /* [[1,2.5],[nan,4]] */
    VALUES_SPACED,  /* [[1, 2.5], [nan, 4]] */
    VALUES_JSON,    /* [[1,2.5],["nan",4]], with every digit */
};

/* For a tensor whose contents are CONTENTS_COPIED. It never reads past their size. */
void values_append(GString *out, const struct tensor *tensor, enum values_style style);

void values_append_real(GString *out, double real, enum values_style style);

/* One word for why a tensor has no contents. */
const char *values_absence(const struct tensor *tensor);
