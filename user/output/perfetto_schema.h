/* The numbers that the export needs from Perfetto's perfetto_trace.proto, by message. */
#pragma once

enum { TRACE_PACKET = 1 };

enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_CLOCK = 58,
    PACKET_TRACK = 60,
};

enum { SNAPSHOT_CLOCK = 1, SNAPSHOT_PRIMARY = 2 };
enum { READING_CLOCK = 1, READING_TIMESTAMP = 2 };
enum { BUILTIN_REALTIME = 1, BUILTIN_MONOTONIC = 3 };

enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
};

enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { COUNTER_UNIT = 3 };
enum { UNIT_BYTES = 3 };

enum {
    MARK_ANNOTATION = 4,
    MARK_TYPE = 9,
    MARK_TRACK = 11,
    MARK_CATEGORY = 22,
    MARK_NAME = 23,
    MARK_COUNTER_VALUE = 30,
    MARK_FLOW = 47,
    MARK_TERMINATING_FLOW = 48,
};

enum mark_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };

enum { ANNOTATION_INT = 4, ANNOTATION_DOUBLE = 5, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
