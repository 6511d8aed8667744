#define TT_RUNTIME "plug-in"
#include <tensortrace.h>

void plug_in_run(void);

__attribute__((constructor)) static void load(void)
{
    struct tt_span span = TT_BEGIN(TT_OTHER, "constructor");
    TT_END(&span);
}

void plug_in_run(void)
{
    struct tt_span span = TT_BEGIN(TT_KERNEL, "guest");
    TT_END(&span);
}
