#include "session/bridge_choice.h"

struct attachment *bridge_choice_forget(struct bridge_choice *choice,
                                        const struct attachment *attachment)
{
    if (!attachment->is_superseded && attachment->source != choice->bridge &&
        attachment->source != choice->adapter)
        return NULL;
    struct attachment *bridge = attachment_of(choice->attachments, choice->bridge);
    for (unsigned i = 0; i < choice->attachments->len; i++)
        attachment_at(choice->attachments, i)->is_superseded = false;
    *choice = (struct bridge_choice){choice->pid, .attachments = choice->attachments};
    return bridge;
}

/* Marks each new bridge as not to be linked until it is chosen. Only the first is a candidate. */
static void find_bridge(struct bridge_choice *choice)
{
    for (unsigned i = 0; i < choice->attachments->len; i++) {
        struct attachment *each = attachment_at(choice->attachments, i);
        if (each->is_refused || each->is_superseded || each->done[SITES_ALWAYS] ||
            each->source == choice->bridge || !each->source->bridged)
            continue;
        each->is_superseded = true;
        if (choice->bridge)
            continue;
        choice->bridge = each->source;
        choice->polls = bridge_polls_in(choice->pid, each->source, each->mapping.start);
    }
}

static struct attachment *replaced_adapter(const GPtrArray *attachments,
                                           const struct runtime *runtime,
                                           const struct selection *selection)
{
    for (unsigned i = 0; i < attachments->len; i++) {
        struct attachment *each = attachment_at(attachments, i);
        if (attachment_gives_events(each, selection) && each->source->runtime == runtime &&
            runtime->bridge->replaces(each->source, selection))
            return each;
    }
    return NULL;
}

void bridge_choice_make(struct bridge_choice *choice, const struct selection *selection,
                        struct reader *reader)
{
    find_bridge(choice);
    if (!choice->bridge || choice->stage != BRIDGE_CHOICE_UNUSED)
        return;
    struct attachment *bridge = attachment_of(choice->attachments, choice->bridge);
    struct attachment *adapter =
        replaced_adapter(choice->attachments, choice->bridge->bridged, selection);
    const uint64_t polls = bridge_polls_count(&choice->polls);
    if (!adapter || !polls)
        return;

    /* Do not wait for a bridge that is still being loaded: we may be holding the thread that loads
     * it. */
    adapter->is_superseded = !adapter->done[SITES_ALWAYS] && polls != POLLS_AT_LOAD &&
                             bridge_polls_await(&choice->polls) == BRIDGE_READY;
    bridge->is_superseded = false;
    bridge->takes_over = !adapter->is_superseded;
    choice->adapter = bridge->takes_over ? adapter->source : NULL;
    choice->stage = bridge->takes_over ? BRIDGE_CHOICE_OFFERED : BRIDGE_CHOICE_CHOSEN;
    reader_post(reader, (struct message){MESSAGE_BRIDGED, .pid = choice->pid,
                                         .source = bridge->source, .replaced = choice->adapter});
}

static void announce(const struct bridge_choice *choice)
{
    notice("pid %d: %s's operations come through its bridge", choice->pid,
           choice->bridge->bridged->bridge->title);
}

static void warn_of_delay(const struct bridge_choice *choice, const char *which)
{
    notice("pid %d: %s's bridge is late, so its %s operations may be missing", choice->pid,
           choice->bridge->bridged->bridge->title, which);
}

void bridge_choice_confirm(struct bridge_choice *choice)
{
    const struct attachment *bridge = attachment_of(choice->attachments, choice->bridge);

    if (!bridge || bridge->untraced_ns) /* if it could not be linked, the adapter stays */
        return;
    if (choice->stage == BRIDGE_CHOICE_OFFERED) {
        choice->stage = BRIDGE_CHOICE_STARTING;
        choice->polls_at_attach = bridge_polls_count(&choice->polls);
    } else if (choice->stage == BRIDGE_CHOICE_CHOSEN) {
        choice->stage = BRIDGE_CHOICE_SERVING;
        if (bridge_polls_await(&choice->polls) == BRIDGE_STUCK)
            warn_of_delay(choice, "first");
        else
            announce(choice);
    }
}

struct attachment *bridge_choice_poll(struct bridge_choice *choice)
{
    if (!bridge_has_acted(choice->polls_at_attach, bridge_polls_count(&choice->polls)))
        return NULL;
    struct attachment *adapter = attachment_of(choice->attachments, choice->adapter);

    adapter->is_superseded = true;
    choice->stage = BRIDGE_CHOICE_SERVING;
    announce(choice);
    return adapter;
}

void bridge_choice_finish(const struct bridge_choice *choice)
{
    if (choice->stage != BRIDGE_CHOICE_UNUSED && bridge_polls_await(&choice->polls) == BRIDGE_STUCK)
        warn_of_delay(choice, "last");
}
