/* What the harnesses share. Each fuzz_*.c is a libFuzzer program; test_fuzz.py makes its seeds. */
#pragma once

#include "event/sink.h"
#include "session/catalog.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A file in memory with these contents. The caller closes it. */
int memory_file(const void *bytes, size_t size);
char *path_of_descriptor(int fd);

/* The contents of a file in $FUZZ_RING. `size` may be NULL. */
char *read_tapped(const char *name, size_t *size);

/* For an input of records, each followed by what process_vm_readv() is to answer. A record has
 * memory of exactly its size, which the caller frees; NULL at the end. */
void input_start(const void *bytes, size_t size);
struct envelope *input_take_record(void);

/* Every kind of event, with values and findings. */
void select_everything(struct selection *selection);

/* Plans the probes of each runtime that is found in the file, and gives their sources. */
const GPtrArray *plan_file(struct catalog *catalog, const char *path);

/* A sink that writes every format and analysis. Its end() aborts unless each is well formed. */
struct sink *checked_outputs_new(const struct selection *selection);

/* These abort unless the line is well formed. */
void check_text(const char *line);
void check_json(const char *line);
