/* Functions that do nothing, which the tracer probes in itself to learn what a trap costs. */
#pragma once

void emulated_site(void); /* the kernel emulates its first instruction */
void stepped_site(void);  /* the kernel single-steps it */
