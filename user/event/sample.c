#include "event/sample.h"

const char *const state_names[SAMPLE_STATES] = {"operation", "python", "native", "blocked",
                                                "preempted"};
const char *const state_titles[SAMPLE_STATES] = {"[operation]", "[python]", "[native]", "[blocked]",
                                                 "[preempted]"};

const char *const slow_path_names[SLOW_PATHS] = {"reference", "reorder", "copy", "cast"};

enum sample_state sample_state(const struct event *sample)
{
    return sample_state_named(event_text(sample, STATE_KEY));
}

enum sample_state sample_state_named(const char *name)
{
    for (enum sample_state state = 0; name && state < SAMPLE_STATES; state++)
        if (strcmp(name, state_names[state]) == 0)
            return state;
    return STATE_NATIVE;
}
