#include "output/columns.h"

#include "base/clock.h"
#include "base/text.h"
#include "output/traceback.h"
#include "output/verbose.h"

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

static const struct {
    const char *title, *colour;
    size_t narrowest, widest;
    bool to_the_right;
} layout[COLUMN_COUNT] = {
    [COLUMN_CLOCK] = {"CLOCK", FAINT, 15, 15, false},
    [COLUMN_PID] = {"PID", FAINT, 7, 7, true},
    [COLUMN_TID] = {"TID", FAINT, 7, 7, true},
    [COLUMN_RUNTIME] = {"RUNTIME", NULL, 7, 16, false},
    [COLUMN_OPERATION] = {"OPERATION", NULL, 9, 20, false},
    [COLUMN_TIME] = {"MS", GREEN, 9, 12, true},
    [COLUMN_COMPONENT] = {"COMPONENT", CYAN, 19, 19, false},
    [COLUMN_NAME] = {"NAME", BOLD, 20, 40, false},
    [COLUMN_TENSORS] = {"TENSORS", NULL, 0, 0, false},
    [COLUMN_ATTRIBUTES] = {"ATTRIBUTES", FAINT, 0, 0, false},
};

/* Pads and colours the text that was appended from `start` on. */
static void finish_cell(GString *out, size_t start, enum column column, const char *colour,
                        struct column_widths *widths)
{
    const size_t length = g_utf8_strlen(out->str + start, -1);
    size_t *width = &widths->of[column];

    *width = MAX(*width, CLAMP(length, layout[column].narrowest, layout[column].widest));
    if (colour && length) {
        g_string_insert(out, (gssize)start, colour);
        g_string_append(out, PLAIN);
    }
    for (size_t padded = length; padded < *width; padded++)
        g_string_insert_c(out, layout[column].to_the_right ? (gssize)start : -1, ' ');
    if (length || *width)
        g_string_append(out, "  ");
}

static void finish_line(GString *out)
{
    while (out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append_c(out, '\n');
}

static enum column first_column(const struct line_style *style)
{
    return style->timestamp ? COLUMN_CLOCK : COLUMN_PID;
}

void columns_append_heading(GString *out, const struct line_style *style,
                            struct column_widths *widths)
{
    for (enum column column = first_column(style); column < COLUMN_COUNT; column++) {
        const size_t start = out->len;
        g_string_append(out, layout[column].title);
        finish_cell(out, start, column, style->colour ? BOLD : NULL, widths);
    }
    finish_line(out);
}

static void append_clock(GString *out, uint64_t wall_ns)
{
    const time_t seconds = (time_t)(wall_ns / NS_PER_SECOND);
    struct tm local;

    localtime_r(&seconds, &local);
    g_string_append_printf(out, "%02d:%02d:%02d.%06u", local.tm_hour, local.tm_min, local.tm_sec,
                           (unsigned)(wall_ns % NS_PER_SECOND / 1000));
}

static void append_cell(GString *out, enum column column, const struct event *event,
                        const struct line_style *style)
{
    switch (column) {
    case COLUMN_CLOCK:
        append_clock(out, event->time_ns + style->wall_offset_ns);
        break;
    case COLUMN_PID:
    case COLUMN_TID:
        text_append_unsigned(out, column == COLUMN_PID ? event->pid : event->tid);
        break;
    case COLUMN_RUNTIME:
        text_append_escaped(out, event->runtime);
        break;
    case COLUMN_OPERATION:
        verbose_append_operation(out, event);
        break;
    case COLUMN_TIME:
        if (event->timed)
            g_string_append_printf(out, "%.3f", (double)event->duration_ns / NS_PER_MS);
        break;
    case COLUMN_COMPONENT:
        g_string_append(out, component_name(event->components));
        break;
    case COLUMN_NAME:
        g_string_append_printf(out, "%*s", 2 * (int)event->depth, "");
        text_append_escaped(out, event->name);
        break;
    case COLUMN_TENSORS:
        tensors_append_text(out, event);
        break;
    default:
        verbose_append_attributes(out, event);
    }
}

static const char *colour_of(enum column column, const struct event *event)
{
    if (column != COLUMN_OPERATION)
        return layout[column].colour;
    if (event->status != STATUS_OK || event->kind == TT_KIND_ERROR || event->kind >= KIND_FINDING)
        return RED;
    return event->kind < TT_KIND_EXEC ? YELLOW : NULL;
}

void columns_append_event(GString *out, const struct event *event, const struct line_style *style,
                          struct column_widths *widths)
{
    for (enum column column = first_column(style); column < COLUMN_COUNT; column++) {
        const size_t start = out->len;
        append_cell(out, column, event, style);
        finish_cell(out, start, column, style->colour ? colour_of(column, event) : NULL, widths);
    }
    finish_line(out);
    if (event->kind == KIND_FINDING)
        traceback_append(out, event);
}
