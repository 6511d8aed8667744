#include "context/interpreter.h"

#include "arch/pointers.h"
#include "base/clock.h"
#include "context/layouts.h"
#include "decode/runtime.h"

#include "tracer/python.skel.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#define RUNTIME_STATE "_PyRuntime"

/* Offsets in a PyTypeObject, from the end of its PyObject. */
#define TYPE_DEALLOCATOR 32
#define TYPE_MEMBERS 224

/* A PyMemberDef starts with a pointer to its name. */
#define MEMBER_BYTES 40
#define MEMBER_OFFSET 16
#define MAX_MEMBERS 32

static uint64_t exported(const struct elf_file *file, const char *name)
{
    g_autoptr(Symbols) symbols = symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){name, NULL});
    const struct symbol *symbol = symbols_get(symbols, name);

    return symbol ? symbol->address : 0;
}

/* A program that only links to libpython may export its own copy of a type, but no function. */
static bool is_interpreter(const struct elf_file *file)
{
    return exported(file, "PyCode_Type") && exported(file, "PyEval_EvalCode");
}

/* Before 3.11 the version is not exported, but each one added a function. 0 if it is older. */
static unsigned minor_version(const struct elf_file *file)
{
    const uint64_t address = exported(file, "Py_Version");
    uint32_t version;

    if (address)
        return elf_read(file, address, &version, sizeof version) && version >> 24 == 3
                   ? (uint8_t)(version >> 16)
                   : 0;
    return exported(file, "Py_NewRef") ? 10 : exported(file, "PyCMethod_New") ? 9 : 0;
}

static bool points_to_text(const struct elf_file *file, struct pointers *pointers, uint64_t address,
                           const char *expected)
{
    g_autofree char *text = pointers_read(pointers, address, &address)
                                ? elf_read_string(file, address, strlen(expected) + 1)
                                : NULL;

    return g_strcmp0(text, expected) == 0;
}

/* 0 unless a type's list of members has this one. */
static uint64_t member_offset(const struct elf_file *file, struct pointers *pointers,
                              uint64_t members, const char *name)
{
    uint64_t offset = 0;

    for (uint64_t i = 0; members && !offset && i < MAX_MEMBERS; i++)
        if (points_to_text(file, pointers, members + i * MEMBER_BYTES, name))
            elf_read(file, members + i * MEMBER_BYTES + MEMBER_OFFSET, &offset, sizeof offset);
    return offset;
}

/* The type of code objects lists where its attributes are. That exposes a build whose objects are
 * not laid out as its version's. Gives the type's deallocator, or 0 for such a build. */
static uint64_t check_code_type(const struct elf_file *file, uint64_t type,
                                const struct python_layout *layout)
{
    struct pointers *pointers = pointers_new(file);
    uint64_t members = 0, deallocator = 0;

    if (points_to_text(file, pointers, type + PYTHON_TYPE_NAME(layout), "code"))
        pointers_read(pointers, type + layout->object_size + TYPE_MEMBERS, &members);
    if (member_offset(file, pointers, members, "co_filename") == layout->code.file &&
        member_offset(file, pointers, members, "co_argcount") == layout->code.arguments &&
        member_offset(file, pointers, members, "co_flags") == layout->code.flags)
        pointers_read(pointers, type + layout->object_size + TYPE_DEALLOCATOR, &deallocator);
    pointers_free(pointers);
    return deallocator;
}

/* Leaves the interpreter as it is if this Python cannot be read. */
static void examine(const struct elf_file *file, struct interpreter *interpreter)
{
    const struct python_layout *layout =
        layout_of_python(minor_version(file), exported(file, "_Py_DecRefShared"));
    const uint64_t deallocator =
        layout ? check_code_type(file, exported(file, "PyCode_Type"), layout) : 0;
    g_autoptr(Symbols) symbols =
        symbols_find(file, SYMBOLS_EXPORTED, (const char *[]){RUNTIME_STATE, NULL});
    const struct symbol *runtime = symbols_get(symbols, RUNTIME_STATE);

    if (deallocator)
        *interpreter = (struct interpreter){layout, deallocator, runtime ? runtime->address : 0,
                                            runtime ? runtime->size : 0};
}

/* False, with a notice, if this Python cannot be read. */
static bool gives_context(const struct elf_file *file, const struct interpreter *interpreter)
{
    if (interpreter->layout)
        return true;
    const unsigned minor = minor_version(file);
    g_autofree char *title =
        minor ? g_strdup_printf("this build of Python 3.%u", minor) : g_strdup("an older Python");

    notice_once("%s: events have no Python context: it is read from " KNOWN_PYTHONS ", not from %s",
                file->path, title);
    return false;
}

bool interpreter_examine(const struct elf_file *file, struct interpreter *interpreter)
{
    if (!is_interpreter(file))
        return false;
    *interpreter = (struct interpreter){0};
    examine(file, interpreter);
    return gives_context(file, interpreter);
}

static bool recognise(struct source *source, G_GNUC_UNUSED GError **error)
{
    struct interpreter *interpreter = source->state = g_new0(struct interpreter, 1);

    if (!is_interpreter(source->file))
        return false;
    examine(source->file, interpreter);
    source->python = interpreter->layout;
    return true;
}

static bool plan(struct source *source, const struct selection *selection, GError **error)
{
    const struct interpreter *interpreter = source->state;

    if (!selection->filter.python || !gives_context(source->file, interpreter))
        return true;
    struct symbol deallocator = {.address = interpreter->deallocator};
    elf_function_bounds(source->file, deallocator.address, &(uint64_t){0}, &deallocator.size);
    return plan_add_point(&source->plan, SITES_BESIDE_RUNTIMES, &deallocator, 0, error);
}

/* While there was no probe, code objects may have been freed unseen. So a new link starts a new
 * epoch, in which everything is sent again. */
static void enrol(const struct source *source, struct programs *programs, pid_t pid,
                  bool is_new_link)
{
    const struct python_package *package = runtimes_python_package();
    const uint64_t epoch = python_mix(monotonic_ns(), pid);
    struct tt_interpreter entry = {.layout = *((const struct interpreter *)source->state)->layout,
                                   .epoch = epoch,
                                   .seed = epoch,
                                   .layer_file_length = strlen(package->layer_file)};

    memcpy(entry.layer_calls, package->layer_calls, sizeof entry.layer_calls);
    memcpy(entry.layer_file, package->layer_file, sizeof entry.layer_file);
    if (bpf_map_update_elem(programs_map_fd(programs, "tt_interpreters"), &pid, &entry,
                            is_new_link ? BPF_ANY : BPF_NOEXIST) &&
        errno != EEXIST && is_new_link)
        notice_once("the events of pid %d have no Python context: %s", pid, g_strerror(errno));
}

const struct probe_set interpreter_probes = {
    .program = {"python", python_bpf__elf_bytes},
    .recognise = recognise,
    .plan = plan,
    .enrol = enrol,
    .free_state = g_free,
    .lasts_beside_samples = true, /* for the stacks of other such probes */
};
