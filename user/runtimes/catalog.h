/* The files seen so far and the runtimes in each. A file is examined once, however many processes
 * map it. */
#pragma once

#include "runtimes/runtime.h"
#include "target/process.h"

/* No notice is given about an adapter that the selection, if there is one, leaves out. */
struct catalog *catalog_new(const struct selection *selection);
void catalog_free(struct catalog *catalog);
typedef struct catalog Catalog;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* These give an array of struct source that the catalog owns. A runtime that is recognised but
 * cannot be traced gets a notice and is left out. */
const GPtrArray *catalog_examine_mapping(struct catalog *catalog, pid_t pid,
                                         const struct mapping *mapping);
const GPtrArray *catalog_examine_file(struct catalog *catalog, const char *path, GError **error);

/* NULL for an id that no source has. Safe to call from any thread. */
struct source *catalog_source(struct catalog *catalog, uint16_t id);

/* Whether some runtime was recognised and then left out. */
bool catalog_has_refusals(const struct catalog *catalog);
