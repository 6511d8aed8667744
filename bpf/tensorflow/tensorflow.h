/* Types that the TensorFlow adapter's BPF program shares with user/runtimes/tensorflow. */
#pragma once

#include "common/abseil.h"
#include "common/node_types.h"

enum tf_function { TF_KERNEL, TF_ASYNC_KERNEL, TF_FUNCTION_RUN, TF_SESSION_RUN };

#define TF_MAX_TENSORS 48 /* inputs, and as many outputs */
#define TF_RESOURCE 20    /* DT_RESOURCE */

/* TensorFlow's own structs. The loader checks them against a library's accessors before any use. */
enum tf_shape_form { TF_SHAPE_16_BITS, TF_SHAPE_32_BITS, TF_SHAPE_ON_HEAP };

struct tf_tensor_head {
    union {
        uint16_t short_dimensions[6];
        uint32_t long_dimensions[3];
        uint64_t heap; /* a struct inlined_vector of int64_t */
        struct {
            uint8_t unused[13];
            uint8_t code; /* a DataType */
            uint8_t rank, form;
        };
    };
    uint64_t element_count; /* which confirms each shape that is read */
};

/* TensorValue: an input or an output. Only a reference to a variable has a mutex. */
struct tf_value {
    uint64_t mutex, tensor;
};

/* A kernel's two std::string_view. */
struct tf_names {
    struct {
        uint64_t size, text;
    } name, type;
};

/* The offsets of fields in one library's objects. */
struct tf_layout {
    struct {
        uint32_t parameters, status;
        uint32_t outputs; /* a struct inlined_vector of values */
    } context;
    struct {
        uint32_t inputs, input_count; /* a pointer to values, and an int32_t */
    } parameters;
    struct {
        uint32_t names, properties;
    } kernel;
    uint32_t defined_name; /* in the properties: a std::string *, with flags in TF_STRING_FLAGS */
    uint32_t success;      /* what a Status then holds */

    uint32_t function_name;   /* a std::string */
    uint32_t argument_values; /* of a function's call: a struct inlined_vector */
};

#define TF_STRING_FLAGS 3

struct tt_tf_library {
    struct tf_layout layout;
    struct node_families families;
};

struct tf_tensor {
    int64_t shape[TT_MAX_RANK];
    uint8_t rank; /* above TT_MAX_RANK, there is no shape */
    uint8_t code;
};

/* The payload of every record, as far as it is used: inputs in an open one, and outputs in a
 * close. */
struct tf_tensors {
    uint64_t is_cut; /* there are more */
    struct tf_tensor items[TF_MAX_TENSORS];
};

/* It comes before them in an open record. A function has only a name, and a session neither. */
struct tf_node {
    union node_type type;
    char name[TT_MAX_NAME];
    uint64_t is_cut;
};
