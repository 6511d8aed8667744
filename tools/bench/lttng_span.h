/* Built against LTTng-UST 2.13, which includes this file several times: the fields of a span. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_span.h"

#if !defined(LTTNG_SPAN_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_SPAN_H

#include <lttng/tracepoint.h>

/* clang-format off */
#define TENSOR_FIELDS(tensor) \
    lttng_ust_field_integer(uint8_t, tensor##_dtype, (tensor)->dtype) \
    lttng_ust_field_integer_hex(uintptr_t, tensor##_data, (uintptr_t)(tensor)->data) \
    lttng_ust_field_sequence(int64_t, tensor##_shape, (tensor)->shape, uint8_t, (tensor)->rank)

LTTNG_UST_TRACEPOINT_EVENT(peer, span,
    LTTNG_UST_TP_ARGS(const char *, name, uint64_t, components, uint64_t, start_ns,
                      const struct tt_item *, in, const struct tt_item *, out),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_string(runtime, TT_RUNTIME)
        lttng_ust_field_string(name, name)
        lttng_ust_field_integer_hex(uint64_t, components, components)
        lttng_ust_field_integer(uint64_t, start_ns, start_ns)
        TENSOR_FIELDS(in)
        TENSOR_FIELDS(out)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
