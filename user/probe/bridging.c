#include "probe/bridging.h"

#include "runtimes/torch/bridge.h"

struct attachment *bridging_forget(struct bridging *bridging, const struct attachment *attachment)
{
    if (!attachment->yields && attachment->source != bridging->bridge &&
        attachment->source != bridging->adapter)
        return NULL;
    struct attachment *bridge = attachment_of(bridging->attachments, bridging->bridge);
    for (unsigned i = 0; i < bridging->attachments->len; i++)
        attachment_at(bridging->attachments, i)->yields = false;
    *bridging = (struct bridging){bridging->pid, .attachments = bridging->attachments};
    return bridge;
}

/* Every bridge yields until it is chosen, and only the first can be. */
static void find_bridge(struct bridging *bridging)
{
    for (unsigned i = 0; i < bridging->attachments->len; i++) {
        struct attachment *each = attachment_at(bridging->attachments, i);
        if (each->is_refused || each->yields || each->done[SITES_ALWAYS] ||
            each->source == bridging->bridge || !torch_is_bridge(each->source))
            continue;
        each->yields = true;
        if (bridging->bridge)
            continue;
        bridging->bridge = each->source;
        bridging->looks_address = torch_bridge_looks_address(each->source, each->mapping.start);
    }
}

static struct attachment *replaced_adapter(const GPtrArray *attachments,
                                           const struct selection *selection)
{
    for (unsigned i = 0; i < attachments->len; i++) {
        struct attachment *each = attachment_at(attachments, i);
        if (attachment_gives_events(each, selection) &&
            torch_bridge_replaces(each->source, selection))
            return each;
    }
    return NULL;
}

static uint64_t count_looks(const struct bridging *bridging)
{
    return torch_bridge_looks(bridging->pid, bridging->looks_address);
}

static enum bridge_state await(const struct bridging *bridging)
{
    return torch_bridge_await(bridging->pid, bridging->looks_address);
}

void bridging_choose(struct bridging *bridging, const struct selection *selection,
                     struct reader *reader)
{
    find_bridge(bridging);
    if (!bridging->bridge || bridging->stage != BRIDGING_UNUSED)
        return;
    struct attachment *bridge = attachment_of(bridging->attachments, bridging->bridge);
    struct attachment *adapter = replaced_adapter(bridging->attachments, selection);
    const uint64_t looks = count_looks(bridging);
    if (!adapter || !looks)
        return;

    /* One that is still being loaded cannot answer, if we hold the thread that loads it. */
    adapter->yields =
        !adapter->done[SITES_ALWAYS] && looks != LOOKS_AT_LOAD && await(bridging) == BRIDGE_READY;
    bridge->yields = false;
    bridge->relieves = !adapter->yields;
    bridging->adapter = bridge->relieves ? adapter->source : NULL;
    bridging->stage = bridge->relieves ? BRIDGING_OFFERED : BRIDGING_CHOSEN;
    reader_post(reader, (struct news){NEWS_BRIDGED, .pid = bridging->pid, .source = bridge->source,
                                      .relieved = bridging->adapter});
}

static void announce(const struct bridging *bridging)
{
    notice("pid %d: PyTorch's operations come through its bridge", bridging->pid);
}

static void warn_of_delay(const struct bridging *bridging, const char *which)
{
    notice("pid %d: PyTorch's bridge is late, so its %s operations may be missing", bridging->pid,
           which);
}

void bridging_confirm(struct bridging *bridging)
{
    if (bridging->stage == BRIDGING_OFFERED) {
        bridging->stage = BRIDGING_AWAITED;
        bridging->looks = count_looks(bridging);
    } else if (bridging->stage == BRIDGING_CHOSEN) {
        bridging->stage = BRIDGING_SERVING;
        if (await(bridging) == BRIDGE_STUCK)
            warn_of_delay(bridging, "first");
        else
            announce(bridging);
    }
}

struct attachment *bridging_poll(struct bridging *bridging)
{
    if (!torch_bridge_has_acted(bridging->looks, count_looks(bridging)))
        return NULL;
    struct attachment *adapter = attachment_of(bridging->attachments, bridging->adapter);

    adapter->yields = true;
    bridging->stage = BRIDGING_SERVING;
    announce(bridging);
    return adapter;
}

void bridging_finish(const struct bridging *bridging)
{
    if (bridging->stage != BRIDGING_UNUSED && await(bridging) == BRIDGE_STUCK)
        warn_of_delay(bridging, "last");
}
