/* Draws top's view with ncurses, at whatever size the terminal has. */
#pragma once

#include "output/top_view.h"

/* Returns how many rows fit. */
int top_draw(struct top_view *view);
