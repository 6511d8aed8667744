/* The capture file: a preamble, then zstd frames that each hold one Frame message of Protocol
 * Buffers. docs/reference/capture-format.md has the schema, and says how it may grow. */
#pragma once

#include <stdint.h>

#define CAPTURE_FORMAT 1

/* To zstd this is a skippable frame. Numbers are little-endian. */
struct preamble {
    char signature[20];
    uint32_t format;
};
#define CAPTURE_SIGNATURE "T*M\x18\x10\0\0\0tensortrace"

/* Sizes before compression. Only a frame with a single event may exceed FRAME_BYTES.
 * MAX_FRAME_BYTES also bounds a frame's descriptions and contexts when each is counted once for
 * every row that uses it. */
#define FRAME_BYTES (1 << 20)
#define MAX_FRAME_BYTES (256 << 20)

#define MAX_FRAME_SPANS 8192
#define MAX_FRAME_DESCRIPTIONS (FRAME_BYTES / 4)
#define MAX_ENCLOSING 1024 /* spans around one event */
#define MAX_STACK_FRAMES 1024
#define MAX_CONTEXT_TEXT 32768
#define MAX_PARTS 4096 /* tensors and attributes of one event */

enum frame_field {
    FRAME_ORIGIN = 1,
    FRAME_RUNTIME,
    FRAME_EVENTS_BEFORE,
    FRAME_LAST,
    FRAME_DESCRIPTION,
    FRAME_COLUMNS, /* the first of ROW_COLUMNS fields, in the order below */
    FRAME_CAPTURE_ID = 32,
    FRAME_NUMBER,
    FRAME_THREAD,
    FRAME_TEXT,
    FRAME_CONTEXT,
};

/* A row is an event or an open span, and has one number in each column. */
enum row_column {
    ROW_DESCRIPTION, /* twice its index, plus 1 for an open span */
    ROW_ENCLOSING,   /* 1 for the latest open span, 2 for the one before; 0 for none */
    ROW_DURATION,
    ROW_START, /* from here on, differences from the previous row; for this one, from its end */
    ROW_ID,
    ROW_PID,
    ROW_TID,
    ROW_PROBE_TIME, /* a frame may lack the columns from here on */
    ROW_CONTEXT,    /* its number in the frame, from 1; 0 for none */
    ROW_COLUMNS
};

enum origin_field {
    ORIGIN_MONOTONIC_NS = 1,
    ORIGIN_WALL_NS,
    ORIGIN_HOST,
    ORIGIN_COMMAND,
    ORIGIN_TRACER_VERSION,
    ORIGIN_KINDS,
};

enum runtime_field { RUNTIME_NAME = 1, RUNTIME_VERSION, RUNTIME_PATH };

enum thread_field { NAMED_PID = 1, NAMED_TID, NAMED_AS };

enum context_field {
    STORED_STACK = 1,
    STORED_TEXTS, /* the first of a field for each enum context_key */
};

enum description_field {
    EVENT_KIND = 1,
    EVENT_COMPONENTS,
    EVENT_RUNTIME,
    EVENT_NAME,
    EVENT_ENGINE,
    EVENT_TIMED,
    EVENT_STATUS,
    EVENT_CACHE_STATE,
    EVENT_DEBUG_LEVEL,
    EVENT_CUT,
    EVENT_TENSOR,
    EVENT_ATTRIBUTE,
};

enum tensor_field {
    TENSOR_IS_OUTPUT = 1,
    TENSOR_DTYPE,
    TENSOR_DEVICE,
    TENSOR_SHAPE,
    TENSOR_STRIDES,
    TENSOR_CONTENTS_STATE,
    TENSOR_EDGE,
    TENSOR_CONTENTS,
};

enum attribute_field {
    VALUE_KEY = 1,
    VALUE_LENGTHY,
    VALUE_TEXT,
    VALUE_INT,
    VALUE_FLOAT,
    VALUE_INTS,
};
