#include "runtimes/onednn/arguments.h"

#include <string.h>

void arguments_read(const struct library *library, const struct onednn_primitive *primitive,
                    const char *bytes, struct arguments *arguments)
{
    arguments->count = 0;
    arguments->whole = false;
    for (const char *end = bytes + primitive->arguments_size; bytes < end;) {
        const struct onednn_argument *given = (const void *)bytes;
        struct argument *argument = &arguments->each[arguments->count];
        bytes += sizeof *given + given->md_size;
        argument->number = given->number;
        argument->slot = given->offer == OFFER_ALL    ? given->slot
                         : given->offer == OFFER_SCAN ? given->slot | SLOT_SCAN_ONLY
                                                      : 0;
        arguments->whole |= given->md_size == ONEDNN_MD_WHOLE;
        arguments->count += given->number != ARG_SCRATCHPAD &&
                            md_read(library, given + 1, given->md_size, &argument->md) &&
                            argument->md.rank;
    }
}

const struct md *arguments_get(const struct arguments *arguments, int number)
{
    static const struct md absent;

    for (unsigned i = 0; i < arguments->count; i++)
        if (arguments->each[i].number == number)
            return &arguments->each[i].md;
    return &absent;
}

static double elements_of(const struct md *md)
{
    double elements = md->rank > 0;

    for (int d = 0; d < md->rank; d++)
        elements *= (double)md->is.dims[d];
    return elements;
}

/* A backward pass has the gradient in place of the tensor. */
static const struct md *either(const struct arguments *arguments, int number)
{
    const struct md *md = arguments_get(arguments, number);

    return md->rank ? md : arguments_get(arguments, ARG_DIFF + number);
}

static double count_flops(const struct arguments *arguments, uint64_t components)
{
    const struct md *source = either(arguments, ARG_SRC), *destination = either(arguments, ARG_DST);
    const struct md *positions = components & TT_DECONVOLUTION ? source : destination;

    if (components & TT_MATMUL && source->rank)
        return 2 * elements_of(destination) * (double)source->is.dims[source->rank - 1];
    if (components & (TT_CONVOLUTION | TT_DECONVOLUTION | TT_INNER_PRODUCT) && positions->rank > 1)
        return 2 * elements_of(positions) / (double)positions->is.dims[1] *
               elements_of(either(arguments, ARG_WEIGHTS));
    return 0;
}

/* Each name has its width as its first number: f32, bf16, f8_e4m3, u4. */
static double bytes_of(const char *dtype, const struct md *md)
{
    return elements_of(md) * (double)strtol(dtype + strcspn(dtype, "0123456789"), NULL, 10) / 8;
}

static int by_number(const void *left, const void *right)
{
    const int a = (*(const struct argument *const *)left)->number;
    const int b = (*(const struct argument *const *)right)->number;

    return (a > b) - (a < b);
}

/* Lists the arguments by number, and gives a bit for each that is an output. */
static uint32_t arrange(const struct arguments *arguments, const struct event *event,
                        const struct argument *sorted[ONEDNN_MAX_ARGS])
{
    const bool backward = arguments_get(arguments, ARG_DIFF + ARG_DST)->rank;
    const char *flags = event_text(event, "flags");
    uint32_t outputs = 0;

    for (unsigned i = 0; i < arguments->count; i++)
        sorted[i] = &arguments->each[i];
    qsort(sorted, arguments->count, sizeof *sorted, by_number);
    for (unsigned i = 0; i < arguments->count; i++)
        if (onednn_is_output(sorted[i]->number, backward, flags && !strchr(flags, 'G')))
            outputs |= 1U << i;
    return outputs;
}

static void add_tensor(struct library *library, const struct argument *argument,
                       enum tensor_role role, struct event *event)
{
    const struct md *md = &argument->md;
    struct tensor *tensor = event_add_tensor(event, role, library_dtype(library, md->is.data_type));

    tensor->rank = md->rank;
    tensor->device = g_str_has_prefix(event->engine, "gpu") ? event->engine : "cpu";
    tensor->slot = role == TENSOR_IN ? argument->slot : 0;
    memcpy(tensor->shape, md->is.dims, sizeof md->is.dims);
}

void arguments_describe(struct library *library, const struct arguments *arguments,
                        struct event *event)
{
    const struct argument *sorted[ONEDNN_MAX_ARGS];
    const uint32_t outputs = arrange(arguments, event, sorted);
    const char *post_ops = event_text(event, "post-ops");
    const double flops = count_flops(arguments, event->components);
    double bytes = 0;

    for (unsigned i = 0; i < arguments->count; i++) {
        const struct md *md = &sorted[i]->md;
        add_tensor(library, sorted[i], outputs >> i & 1 ? TENSOR_OUT : TENSOR_IN, event);
        bytes += bytes_of(library_dtype(library, md->is.data_type), md);
    }
    /* What a sum adds to is an input too. It is listed last, and only if its elements are read. */
    for (unsigned i = 0; post_ops && strstr(post_ops, "sum") && i < arguments->count; i++)
        if (sorted[i]->number == ARG_DST && sorted[i]->slot)
            add_tensor(library, sorted[i], TENSOR_IN, event);
    if (flops > 0 && flops < 0x1p62 && bytes > 0 && bytes < 0x1p62) {
        event_add_int(event, FLOPS_KEY, (int64_t)flops);
        event_add_int(event, BYTES_KEY, (int64_t)bytes);
    }
}

void arguments_claim_outputs(const struct arguments *arguments, struct event *event)
{
    const struct argument *sorted[ONEDNN_MAX_ARGS];
    const uint32_t outputs = arrange(arguments, event, sorted);
    unsigned next = 0;

    while (next < event->tensor_count && event->tensors[next].role == TENSOR_IN)
        next++;
    for (unsigned i = 0; i < arguments->count && next < event->tensor_count; i++)
        if (outputs >> i & 1)
            event->tensors[next++].slot = sorted[i]->slot;
}
