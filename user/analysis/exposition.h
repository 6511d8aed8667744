/* A profile in Prometheus's text format. */
#pragma once

#include "analysis/profile.h"

/* Each operation is about 35 series. */
#define MAX_METRIC_ROWS 500

void profile_append_metrics(GString *out, struct profile *profile);
