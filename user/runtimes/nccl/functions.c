#include "runtimes/nccl/functions.h"

const struct nccl_function nccl_functions[] = {
    {"ncclAllReduce", .count = 3, .op = 5, .communicator = 6},
    {"ncclReduce", .count = 3, .op = 5, .root = 6, .communicator = 7},
    {"ncclReduceScatter", .count = 3, .op = 5, .communicator = 6, .buffer = NCCL_SENDS_EACH},
    {"ncclAllGather", .count = 3, .communicator = 5},
    {"ncclAlltoAll", .count = 3, .communicator = 5, .buffer = NCCL_SENDS_EACH},
    {"ncclBroadcast", .count = 3, .root = 5, .communicator = 6},
    {"ncclBroadcast", .count = 2, .root = 4, .communicator = 5, .symbol = "ncclBcast"},
    {"ncclGather", .count = 3, .root = 5, .communicator = 6},
    {"ncclScatter", .count = 3, .root = 5, .communicator = 6, .buffer = NCCL_SCATTERS},

    {"ncclSend", .count = 2, .peer = 4, .communicator = 5},
    {"ncclRecv", .count = 2, .peer = 4, .communicator = 5, .buffer = NCCL_RECEIVES},
    {"ncclPutSignal", .count = 2, .peer = 4, .communicator = 10},
    {"ncclSignal", .peer = 1, .communicator = 5},
    {"ncclWaitSignal", .communicator = 3},

    {.name = "ncclGroupEnd"},
    {0},
};
