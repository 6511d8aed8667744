/* Reads C++ objects in a running process, as libstdc++ and the Itanium ABI lay them out. The
 * process may be hostile or change them meanwhile, so every read is bounded and may fail. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define WORD sizeof(uint64_t)
#define STRING_SIZE (4 * WORD) /* since C++11 */
#define VECTOR_SIZE (3 * WORD)

/* Returns how many bytes could be read before the first page that could not. */
size_t object_read_some(pid_t pid, uint64_t address, void *bytes, size_t size);
bool object_read(pid_t pid, uint64_t address, void *bytes, size_t size);

/* 0 if it cannot be read. */
uint64_t object_word(pid_t pid, uint64_t address);

/* The text of a std::string, of either ABI; NULL if none is there. The caller frees it. */
char *object_string(pid_t pid, uint64_t address);

/* The elements of a std::vector; NULL if none is there, or one of more than `most`. */
GArray *object_vector(pid_t pid, uint64_t address, size_t element_size, size_t most);

/* The mangled name of the class of an object that has virtual functions, or NULL. */
char *object_class(pid_t pid, uint64_t address);
bool object_is(pid_t pid, uint64_t address, const char *class_name);

/* The words in a std::deque of pointers; NULL if none is there, or one of more than `most`. */
#define DEQUE_SIZE (10 * WORD)
GArray *object_deque(pid_t pid, uint64_t address, size_t most);

/* The addresses of the first `most` values in a std::map, given that of its header node; NULL if
 * none is there, or an empty one. */
GArray *object_map_values(pid_t pid, uint64_t address, size_t most);
