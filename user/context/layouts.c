/* The numbers are those that offsetof() gives with each version's internal headers, on x86-64. They
 * do not change within a minor version. */
#include "context/layouts.h"

#include <glib.h>

#define PLAIN 16 /* sizes of a PyObject */
#define FREE_THREADED 32

/* clang-format off */
static const struct python_layout layouts[] = {
    /*                    state               frame                         code                                       text */
    {9,  PLAIN,         {176, 0,   24, 0}, {360, 24, 32, 104, 0,  0,  112}, {104, 112, 120, 40, 0,   0,   16, 36}, {48, 72, 2}},
    {10, PLAIN,         {176, 0,   24, 0}, {352, 24, 32, 96,  0,  0,  112}, {104, 112, 120, 40, 0,   0,   16, 36}, {48, 72, 2}},
    {11, PLAIN,         {152, 296, 56, 8}, {72,  48, 32, 56,  0,  0,  80},  {112, 120, 136, 72, 184, 0,   56, 48}, {48, 72, 2}},
    {12, PLAIN,         {136, 232, 56, 0}, {72,  8,  0,  56,  70, 0,  80},  {112, 120, 136, 68, 192, 0,   52, 48}, {40, 56, 2}},
    {13, PLAIN,         {152, 232, 72, 0}, {72,  8,  0,  56,  70, 0,  80},  {112, 120, 136, 68, 200, 0,   52, 48}, {40, 56, 2}},
    {13, FREE_THREADED, {152, 232, 72, 0}, {72,  8,  0,  56,  70, 0,  80},  {128, 136, 152, 84, 216, 0,   68, 64}, {56, 72, 2}},
    {14, PLAIN,         {152, 232, 72, 0}, {80,  8,  0,  56,  74, 0,  88},  {112, 120, 136, 68, 208, 0,   52, 48}, {40, 56, 2}},
    {14, FREE_THREADED, {152, 232, 72, 0}, {80,  8,  0,  56,  78, 72, 88},  {128, 136, 152, 84, 232, 224, 68, 64}, {56, 72, 8}},
};
/* clang-format on */

const struct python_layout *layout_of_python(unsigned minor, bool is_free_threaded)
{
    for (const struct python_layout *layout = layouts; layout < layouts + G_N_ELEMENTS(layouts);
         layout++)
        if (layout->minor == minor && (layout->object_size == FREE_THREADED) == is_free_threaded)
            return layout;
    return NULL;
}
