/* Types that the adapter for PyTorch's gloo process groups shares with user/runtimes/c10d. */
#pragma once

#include "torch/torch.h"

/* Values of a cookie's `function`. A collective, send or receive is a c10d::Work. One probe
 * describes it, a later one on the same thread submits it, and one on any thread completes it.
 *
 * From PyTorch 2.16 the flight recorder is fed by a hook around the backend, with names and numbers
 * of its own. Its entry then describes the collective, which ends with the first Work that gloo
 * makes for it. */
enum {
    C10D_COLLECTIVE, /* the constructor of an AsyncWork */
    C10D_SEND,
    C10D_RECEIVE,
    C10D_RECEIVE_ANY,
    C10D_ENTRY, /* the flight recorder's */
    C10D_BEFORE_HOOK,
    C10D_AFTER_HOOK,
    C10D_ENQUEUE,  /* submits a collective */
    C10D_TRANSFER, /* the constructor of a send's or a receive's Work submits that */
    C10D_SUCCESS,
    C10D_FINISH, /* its argument is an exception, or none */
};

/* Offsets in a ProcessGroupGloo. */
struct group_layout {
    uint16_t rank, size, counter; /* of 32 bits each */
    uint16_t name;                /* 0 if groups have none */
    bool old_strings;
};

struct tt_c10d_file {
    struct torch_layout tensors;
    struct group_layout group;

    /* Numbers of arguments. AsyncWork's inputs follow its title, and an entry's inputs and outputs
     * its name. */
    uint8_t outputs_word, title_word;
    uint8_t entry_seq_word, entry_name_word;
};

/* The payload of a submission: a struct torch_call, this, the input tensors and then the outputs.
 * That of a completion is empty, and its call.start_ns is not 0 if the work failed. Both have the
 * Work's address in call.result. The texts may lack a NUL. */
struct c10d_work {
    uint64_t address, group;
    uint64_t start_ns;
    uint32_t described_by; /* a function */
    uint32_t inputs_end;   /* counted from the start of this struct */
    uint32_t seq;
    int32_t rank, size, peer;
    bool is_in_hook, is_submitted;
    char title[46], group_name[64];
};
