#include "capture/frame_file.h"

#include "capture/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd_errors.h>

#define READ_BYTES (64 << 10)
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"
#define SIGNATURE_BYTES 4

/* Each damaged frame may cost a frame's worth of work, so give up on a file that is full of
 * them. */
#define MAX_DAMAGES 100
#define MAX_WASTED_BYTES (2 * (uint64_t)MAX_FRAME_BYTES)

static const uint8_t *unused(const struct frame_file *file)
{
    return file->input->data + file->used;
}

static size_t unused_size(const struct frame_file *file)
{
    return file->input->len - file->used;
}

static void use(struct frame_file *file, size_t size)
{
    file->used += size;
    file->offset += size;
}

/* False at the end of the file. */
static bool read_more(struct frame_file *file)
{
    GByteArray *input = g_byte_array_remove_range(file->input, 0, file->used);
    const size_t kept = input->len, wanted = MAX(kept, READ_BYTES);

    file->used = 0;
    if (file->at_end)
        return false;
    g_byte_array_set_size(input, kept + wanted);
    const ssize_t size = TEMP_FAILURE_RETRY(read(file->fd, input->data + kept, wanted));
    file->failure = size < 0 ? errno : 0;
    file->at_end = size <= 0;
    g_byte_array_set_size(input, kept + MAX(size, 0));
    return !file->at_end;
}

static bool has_bytes(struct frame_file *file, size_t size)
{
    while (unused_size(file) < size)
        if (!read_more(file))
            return false;
    return true;
}

bool frame_file_has_more(struct frame_file *file)
{
    return has_bytes(file, 1);
}

static bool check_preamble(struct frame_file *file, GError **error)
{
    const bool whole = has_bytes(file, sizeof(struct preamble));
    struct preamble preamble;

    if (file->failure)
        return fail(error, "cannot read %s: %s", file->name, g_strerror(file->failure));
    if (!unused_size(file))
        return fail(error, "%s is empty; make a capture with `tensortrace record`", file->name);
    memcpy(&preamble, unused(file), MIN(unused_size(file), sizeof preamble));
    if (!whole || memcmp(preamble.signature, CAPTURE_SIGNATURE, sizeof preamble.signature) != 0)
        return fail(error, "%s is not a capture; make one with `tensortrace record`", file->name);
    if (GUINT32_FROM_LE(preamble.format) > CAPTURE_FORMAT)
        return fail(error,
                    "%s has capture format %u, and this version reads up to %d; use a newer "
                    "tensortrace",
                    file->name, GUINT32_FROM_LE(preamble.format), CAPTURE_FORMAT);
    use(file, sizeof preamble);
    return true;
}

struct frame_file *frame_file_open(const char *path, GError **error)
{
    const bool standard = strcmp(path, "-") == 0;
    const int fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;

    if (fd < 0 || fstat(fd, &status)) {
        error_set(error, "cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    struct frame_file *file = g_new(struct frame_file, 1);
    *file = (struct frame_file){.name = g_strdup(standard ? "standard input" : path),
                                .device = status.st_dev,
                                .inode = status.st_ino,
                                .size = S_ISREG(status.st_mode) ? status.st_size : 0,
                                .fd = fd,
                                .input = g_byte_array_sized_new(READ_BYTES),
                                .frame = g_byte_array_sized_new(1)};
    if (check_preamble(file, error))
        return file;
    frame_file_close(file);
    return NULL;
}

void frame_file_close(struct frame_file *file)
{
    close(file->fd);
    g_byte_array_unref(file->input);
    g_byte_array_unref(file->frame);
    ZSTD_freeDCtx(file->zstd);
    g_free(file->name);
    g_free(file);
}

void frame_file_rest(struct frame_file *file)
{
    GByteArray *rest = g_byte_array_sized_new(unused_size(file) + 1);

    g_byte_array_append(rest, unused(file), unused_size(file));
    g_byte_array_unref(file->input);
    g_byte_array_unref(file->frame);
    file->input = rest;
    file->used = 0;
    file->frame = g_byte_array_sized_new(1);
    g_clear_pointer(&file->zstd, ZSTD_freeDCtx);
}

void frame_file_reject(struct frame_file *file)
{
    file->wasted += file->frame->len;
    if (!file->damages++)
        file->first_damage = file->frame_offset;
}

enum outcome { WHOLE, CUT_SHORT, DAMAGED };

static enum outcome decompress(struct frame_file *file)
{
    size_t size;

    g_byte_array_set_size(file->frame, 0);
    while (ZSTD_getErrorCode(size = ZSTD_findFrameCompressedSize(
                                 unused(file), unused_size(file))) == ZSTD_error_srcSize_wrong) {
        if (unused_size(file) > ZSTD_COMPRESSBOUND(MAX_FRAME_BYTES))
            return DAMAGED;
        if (!read_more(file))
            return CUT_SHORT;
    }
    const unsigned long long full_size = ZSTD_getFrameContentSize(unused(file), unused_size(file));
    if (ZSTD_isError(size))
        return DAMAGED;
    if (full_size > MAX_FRAME_BYTES) {
        file->oversized |= full_size != ZSTD_CONTENTSIZE_UNKNOWN;
        return DAMAGED;
    }
    g_byte_array_set_size(file->frame, full_size);
    file->zstd = file->zstd ?: ZSTD_createDCtx();
    if (ZSTD_decompressDCtx(file->zstd, file->frame->data, full_size, unused(file), size) !=
        full_size)
        return DAMAGED;
    use(file, size);
    return WHOLE;
}

/* False if nothing further looks like the start of a frame. */
static bool skip_to_next_frame(struct frame_file *file)
{
    for (use(file, 1); has_bytes(file, SIGNATURE_BYTES);
         use(file, unused_size(file) - SIGNATURE_BYTES + 1)) {
        const uint8_t *start =
            memmem(unused(file), unused_size(file), ZSTD_SIGNATURE, SIGNATURE_BYTES);
        if (start) {
            use(file, start - unused(file));
            return true;
        }
    }
    use(file, unused_size(file));
    return false;
}

bool frame_file_next(struct frame_file *file, struct pb_input *frame)
{
    while (file->damages < MAX_DAMAGES && file->wasted < MAX_WASTED_BYTES &&
           frame_file_has_more(file)) {
        file->frame_offset = file->offset;
        const enum outcome outcome = decompress(file);
        if (outcome == WHOLE) {
            *frame = (struct pb_input){file->frame->data, file->frame->data + file->frame->len, 0};
            return true;
        }
        if (skip_to_next_frame(file) || outcome == DAMAGED)
            frame_file_reject(file);
    }
    return false;
}
