/* The files that targets map, and the runtimes in each. A file is examined once, however many
 * processes map it. */
#pragma once

#include "decode/runtime.h"
#include "target/process.h"

struct code_file {
    GPtrArray *sources;   /* of struct source; may be empty */
    struct elf_file *elf; /* open while there are sources */
    char *key;
    bool leased;    /* nobody can write to it until the catalog lets go: see target/lease.h */
    unsigned users; /* counted by the caller */
};

/* A live trace passes its selection, and `list` NULL. With a selection the catalog takes leases,
 * and prints nothing about adapters that -r leaves out. */
struct catalog *catalog_new(const struct selection *selection);
void catalog_free(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* The catalog owns what these return. A runtime that is recognised but cannot be traced gets a
 * notice and is left out. catalog_examine_mapping() sets errno as process_locate_mapping() does. */
struct code_file *catalog_examine_mapping(struct catalog *catalog, pid_t pid,
                                          const struct mapping *mapping);
const GPtrArray *catalog_examine_file(struct catalog *catalog, const char *path, GError **error);

/* A file that a writer is waiting to open, or NULL. The writer goes on when catalog_take_unused()
 * returns that file. */
struct code_file *catalog_next_to_be_written(const struct catalog *catalog);

/* Removes a file that has no users from the catalog, and returns it; NULL if there is none.
 * catalog_source() still finds its sources until catalog_free_file(), which any thread may call. */
struct code_file *catalog_take_unused(struct catalog *catalog);
void catalog_free_file(struct catalog *catalog, struct code_file *file);

/* Call it only once every probe has been removed. */
void catalog_release_leases(struct catalog *catalog);

/* NULL for an id that no source has. Safe to call from any thread. */
struct source *catalog_source(struct catalog *catalog, uint16_t id);

/* Whether some runtime was recognised and then left out. */
bool catalog_has_refusals(const struct catalog *catalog);
