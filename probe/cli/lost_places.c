#include "cli/lost_places.h"

static void suspect(struct lost_places *places, uint64_t start, uint64_t end)
{
	bool is_open = places->gap_end > places->position;

	places->gap_start = is_open ? MIN(places->gap_start, start) : start;
	places->gap_end = MAX(places->gap_end, end + 1);
}

// A hit that found the ring full would have come about a ring's length after what was being read.
// Where several rings take turns, it could have come anywhere among the records that wait.
uint64_t lost_places_check(struct lost_places *places, const struct backend *backend)
{
	const struct settings *settings = &backend->sizing->settings;
	struct totals totals = backend->ops->totals(backend, 0);
	uint64_t lost = totals_lost(&totals), lost_to_ring = totals.outcomes[OUTCOME_RING_FULL];
	uint64_t newly_lost = lost - MIN(places->lost, lost);
	size_t more_rings = backend->more_rings;
	uint64_t sure_room = more_rings ? 0 : settings->ring_size / settings->question_count;

	sure_room -= MIN(sure_room, settings->record_room + 2 * LOSS_CHECK_BYTES);
	if (lost_to_ring > places->lost_to_ring)
		suspect(places, places->checked_position + sure_room,
			places->position + (1 + more_rings) * settings->ring_size);
	if (lost - lost_to_ring > places->lost - places->lost_to_ring)
		suspect(places, places->position, places->position);
	places->lost = lost;
	places->lost_to_ring = lost_to_ring;
	places->checked_position = places->position;
	return newly_lost;
}
