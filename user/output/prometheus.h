/* Totals in Prometheus's text format. */
#pragma once

#include "analysis/peer_waits.h"
#include "analysis/totals.h"

/* Each operation is about 35 series. */
#define MAX_METRIC_ROWS 500

void totals_append_metrics(GString *out, struct totals *totals);
void peer_waits_append_metrics(GString *out, const struct peer_waits *waits);
