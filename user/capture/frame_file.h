/* Reads a capture's zstd frames in turn, from a file or a pipe, skipping those that are damaged. */
#pragma once

#include "base/error.h"
#include "base/protobuf.h"

#include <sys/types.h>
#include <zstd.h>

struct frame_file {
    char *name;
    dev_t device;
    ino_t inode;
    uint64_t size;         /* 0 for a pipe */
    uint64_t offset;       /* of the first byte that is not yet used */
    uint64_t frame_offset; /* of the latest frame */
    unsigned damages;
    uint64_t first_damage; /* its offset */
    uint64_t wasted;       /* bytes that were decompressed for damaged frames */
    bool oversized;        /* one of them was refused for its size */
    int failure;           /* errno of a failed read */

    int fd;
    bool at_end;
    GByteArray *input, *frame;
    size_t used; /* of `input` */
    ZSTD_DCtx *zstd;
};

/* "-" is standard input. Fails unless the file begins as a capture that this version can read. */
struct frame_file *frame_file_open(const char *path, GError **error);
void frame_file_close(struct frame_file *file);

/* The next whole frame, decompressed, which lasts until the next call. False if there is none. */
bool frame_file_next(struct frame_file *file, struct pb_input *frame);

/* Frees the latest frame and the decompressor, for a file that is not read for a while. */
void frame_file_rest(struct frame_file *file);

/* Counts the latest frame as damaged, because its contents are malformed. */
void frame_file_reject(struct frame_file *file);

bool frame_file_has_more(struct frame_file *file);
