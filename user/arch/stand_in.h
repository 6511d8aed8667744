/* Made-up objects for the evaluator to run a library's accessors on. What an accessor reads tells
 * the offsets of fields, and what it returns for known contents confirms them. */
#pragma once

#include "arch/evaluator.h"

/* The caller numbers its objects from 1. */
#define NO_OBJECT 0
#define MAX_OBJECTS 16

#define OBJECT_BYTES 4096
#define ADDRESS_OF(object) ((uint64_t)(object) << 40)

/* Too large for an offset, so that it fails every check. */
#define NOT_READ OBJECT_BYTES

/* Start from zeros but for `evaluator` and `points_to`. A word that was not set points to the
 * object that `points_to` names, or nowhere. A smaller field that was not set is 0. */
struct stand_in {
    struct evaluator *evaluator;
    unsigned points_to[MAX_OBJECTS];

    unsigned field_count, read_count;
    struct {
        uint64_t address, value;
    } fields[16];
    struct {
        uint64_t address;
        size_t size;
    } reads[32]; /* the first different ones, of the last evaluation */
};

void stand_in_set(struct stand_in *objects, unsigned object, uint32_t offset, uint64_t value);

/* Gives the evaluation its memory, and runs it. */
bool stand_in_run(struct stand_in *objects, uint64_t function, struct evaluation *evaluation);

/* The offset of the nth field of this size that it read in an object, or NOT_READ. */
uint32_t stand_in_read(const struct stand_in *objects, unsigned object, size_t size, unsigned nth);
