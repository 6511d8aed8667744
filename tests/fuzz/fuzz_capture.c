/* An input is a capture; or else one frame before compression, since a changed byte of a capture
 * seldom gets past zstd's checksum. */
#include "fuzz.h"

#include "base/protobuf.h"
#include "capture/replay.h"
#include "capture/schema.h"

#include <string.h>
#include <unistd.h>
#include <zstd.h>

static void append_frame(GString *capture, const void *frame, size_t size)
{
    const size_t start = capture->len, room = ZSTD_compressBound(size);

    g_string_set_size(capture, start + room);
    g_string_truncate(capture, start + ZSTD_compress(capture->str + start, room, frame, size, 1));
}

static GString *as_capture(const uint8_t *bytes, size_t size)
{
    static const struct preamble preamble = {CAPTURE_SIGNATURE, CAPTURE_FORMAT};

    if (size >= sizeof preamble && memcmp(bytes, &preamble, sizeof preamble.signature) == 0)
        return g_string_new_len((const char *)bytes, (gssize)size);

    GString *capture = g_string_new_len((const char *)&preamble, sizeof preamble);
    g_autoptr(GString) origin = g_string_new(NULL);
    pb_put_text(origin, FRAME_ORIGIN, "");
    append_frame(capture, origin->str, origin->len);
    append_frame(capture, bytes, size);
    return capture;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(GString) capture = as_capture(bytes, size);
    const int fd = memory_file(capture->str, capture->len);
    g_autofree char *path = path_of_descriptor(fd);
    g_autoptr(Replay) replay = replay_open((const char *[]){path, NULL}, NULL);
    g_auto(Selection) selection;

    select_everything(&selection);
    if (replay) {
        /* A few compressed bytes can honestly hold a million events. */
        struct sink *sink = checked_outputs_new(&selection);
        g_autoptr(Pipeline) pipeline = pipeline_new(sink, &selection, 1000, EVENTS_REPLAYED);
        replay_run(replay, &(struct replay_options){0}, pipeline);
        sink->free(sink);
    }
    close(fd);
    return 0;
}
