#include "analysis/time_union.h"

#define MAX_PIECES 1024

/* The older half of the pieces is joined into lengths of this part of their extent. */
#define COARSE_PARTS 128

/* Pieces are in order, and do not overlap. One that was joined from several is filled in part. */
struct piece {
    uint64_t start_ns, end_ns, filled_ns;
};

void time_union_init(struct time_union *set)
{
    set->pieces = g_array_new(false, false, sizeof(struct piece));
}

void time_union_clear(struct time_union *set)
{
    g_array_unref(set->pieces);
}

static struct piece *piece_at(const struct time_union *set, unsigned index)
{
    return &g_array_index(set->pieces, struct piece, index);
}

static struct piece part_of(const struct piece *piece, uint64_t start_ns, uint64_t end_ns)
{
    const unsigned __int128 product = (unsigned __int128)piece->filled_ns * (end_ns - start_ns);

    return (struct piece){start_ns, end_ns, product / (piece->end_ns - piece->start_ns)};
}

static void coarsen(struct time_union *set)
{
    const unsigned half = set->pieces->len / 2;
    const uint64_t longest_ns =
        (piece_at(set, half)->start_ns - piece_at(set, 0)->start_ns) / COARSE_PARTS;
    unsigned kept = 1;

    for (unsigned i = 1; i < half; i++) {
        struct piece *last = piece_at(set, kept - 1);
        const struct piece next = *piece_at(set, i);
        if (next.end_ns - last->start_ns <= longest_ns)
            *last = (struct piece){last->start_ns, next.end_ns, last->filled_ns + next.filled_ns};
        else
            *piece_at(set, kept++) = next;
    }
    g_array_remove_range(set->pieces, kept, half - kept);
}

void time_union_add(struct time_union *set, uint64_t start_ns, uint64_t end_ns)
{
    struct piece added[3];
    unsigned count = 0, after = set->pieces->len;

    if (end_ns <= start_ns)
        return;
    while (after && piece_at(set, after - 1)->start_ns >= end_ns)
        after--;
    unsigned first = after;
    while (first && piece_at(set, first - 1)->end_ns > start_ns)
        first--;

    /* It replaces the pieces that it overlaps, apart from what sticks out at either end. */
    if (first < after && piece_at(set, first)->start_ns < start_ns)
        added[count++] = part_of(piece_at(set, first), piece_at(set, first)->start_ns, start_ns);
    added[count++] = (struct piece){start_ns, end_ns, end_ns - start_ns};
    if (first < after && piece_at(set, after - 1)->end_ns > end_ns)
        added[count++] =
            part_of(piece_at(set, after - 1), end_ns, piece_at(set, after - 1)->end_ns);
    g_array_remove_range(set->pieces, first, after - first);
    g_array_insert_vals(set->pieces, first, added, count);
    if (set->pieces->len >= MAX_PIECES)
        coarsen(set);
}

uint64_t time_union_length_ns(const struct time_union *set)
{
    uint64_t length_ns = 0;

    for (unsigned i = 0; i < set->pieces->len; i++)
        length_ns += piece_at(set, i)->filled_ns;
    return length_ns;
}

uint64_t time_union_extent_ns(const struct time_union *set)
{
    const unsigned count = set->pieces->len;

    return count ? piece_at(set, count - 1)->end_ns - piece_at(set, 0)->start_ns : 0;
}
