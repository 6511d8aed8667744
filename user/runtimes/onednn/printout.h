/* What oneDNN would print if one call of get_verbose() said yes. The branch that is then taken
 * calls a printf, whose format, file and line are constants in the machine code. */
#pragma once

#include "arch/explorer.h"
#include "runtimes/onednn/library.h"

#define MAX_PRINTED_VALUES 24
#define LEFT_OUT "?"

struct printout {
    /* "primitive,create%s,matmul,%s,unsupported isa,%s:%d", without the time stamp. */
    char *format;
    unsigned count;
    struct path_value values[MAX_PRINTED_VALUES]; /* its integers and pointers */
};

/* `from` gives the return address, the flag as the result, and what is known of the thread. False
 * if no message follows. The caller frees the format. */
bool printout_find(const struct library *library, struct exploration from,
                   struct printout *printout);

/* The text. A value that only oneDNN could format is LEFT_OUT, unless `texts`, which is indexed as
 * the values are, has one for it. */
char *printout_format(const struct library *library, const struct printout *printout,
                      uint64_t load_address, const char *const *texts);
