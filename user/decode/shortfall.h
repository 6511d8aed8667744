/* Counts the functions of a file that are not traced, or not in full, for the same reason. However
 * many there are, they get one line on standard error. */
#pragma once

#include "target/elf_file.h"

#define NO_WAY_OUT "cannot find every way out of the machine code"
#define UNKNOWN_EXITS "not traced: " NO_WAY_OUT
#define OVER_THE_LIMIT "not traced: the file has too many such functions"

struct shortfall {
    unsigned count;
    char first[128];
};

void shortfall_add(struct shortfall *shortfall, const char *name);

/* Prints "FILE: NAME and 2 more are WHAT", unless nothing was added. */
void shortfall_report(const struct shortfall *shortfall, const struct elf_file *file,
                      const char *what);
