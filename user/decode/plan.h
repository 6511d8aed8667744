/* The sites to probe in one file. */
#pragma once

#include "arch/function_sites.h"
#include "kernel/links.h"
#include "target/symbols.h"

/* Sites are grouped by when they are attached. Some cost too much, unless the process also has
 * something that needs them. */
enum site_group {
    SITES_ALWAYS,
    SITES_BESIDE_PROBES, /* if the process has several files with tensortrace.h's probes */
    SITES_BESIDE_ADAPTERS,
    SITES_BESIDE_RUNTIMES, /* if anything in the process gives events */
    SITES_IN_COMMANDS, /* the process was started by the tracer, or descends from one that was */
    SITES_BESIDE_OTHER_HEADER, /* if it mixes the first tensortrace.h with a later one */
    SITES_ACROSS_WINDOWS, /* always, and between windows too: for events that are rare and long */
    SITE_GROUP_COUNT
};

struct plan {
    const struct elf_file *file;
    GArray *sites[SITE_GROUP_COUNT]; /* attached in order, after all the exits among them */
};

void plan_init(struct plan *plan, const struct elf_file *file);
void plan_clear(struct plan *plan);

/* These take addresses, and fail if one is not where code, or a semaphore, can be. */
bool plan_add(struct plan *plan, enum site_group group, uint64_t address, uint64_t semaphore,
              union cookie cookie, GError **error);

/* Probes only a function's entry, which gives an event with no duration. */
bool plan_add_point(struct plan *plan, enum site_group group, const struct symbol *symbol,
                    uint16_t function, GError **error);

/* Probes a function's entry and every exit. Fails for one that also leaves by a tail call. */
bool plan_add_span(struct plan *plan, const struct symbol *symbol, uint16_t function,
                   enum result_need need, GError **error);
bool plan_add_span_to(struct plan *plan, enum site_group group, const struct symbol *symbol,
                      uint16_t function, enum result_need need, GError **error);

/* For sites that the caller found: the entry and the exits, or the exits alone. */
bool plan_add_sites(struct plan *plan, const struct function_sites *sites, uint16_t function,
                    GError **error);
bool plan_add_exits(struct plan *plan, const struct function_sites *sites, uint16_t function,
                    GError **error);
