/* Fires the probe with damaged copies of real packets. */
#define TT_RUNTIME "accelerate"
#include <tensortrace.h>

#include "serve.h"

static const int64_t shape[] = {2, 3};
static const int32_t numbers[] = {1, 2, 3, 4, 5, 6};
static char long_text[300];

static void emit(int which)
{
    const struct tt_step step = {which % 11, which % 3, which % 4, TT_I32,  2,
                                 0,          4,         numbers,   numbers, "tag"};
    const struct tt_item tensor = tt_strided(tt_input(TT_I32, numbers, 2, shape), shape);
    struct tt_span span = TT_BEGIN_LAUNCH("kernel");

    TT_STEP("f", &step);
    TT_ALLOC("cuda", 8, 8);
    TT_VAR_STORE(1, 1, tt_attr_long("value", "1"));
    TT_END(&span, tt_await(which % 5), tt_attr_ints("grid", 2, shape));
    TT_DEVICE_TIME(which % 7, 1, 1);
    if (which % 2)
        TT_DUMP("dump", tensor, tt_attr_long("source", long_text), tt_attr_float("real", 1));
}

static void forge(long rounds)
{
    uint64_t words[96];
    unsigned char *packet = (unsigned char *)words;

    srandom(1);
    memset(long_text, 'x', sizeof long_text - 1);
    for (int round = 0; round < rounds; round++) {
        TT_BATCH_BEGIN();
        emit(round);
        TT_BATCH_END();
        memcpy(packet, tt_v1_thread.packet.bytes, sizeof words);
        for (long flips = 1 + random() % 6; flips; flips--)
            packet[random() % (round % 2 ? 200 : sizeof words)] =
                (unsigned char)(random() % 2 ? random() : random() % 20);
        tt_v1_probe_records(packet, sizeof words - random() % 64, 0, 0, random());
    }
    TT_DUMP("honest", tt_output(TT_I32, numbers, 2, shape));
}

int main(void)
{
    return serve((const struct request[]){{"forge", forge}, {0}});
}
