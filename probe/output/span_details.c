#include "output/span_details.h"

#include "output/extras.h"
#include "output/sleep_details.h"

#include <inttypes.h>

void span_details_json(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place)
{
	__int128 extras[EXTRAS_MAX];

	extras_write_json_parts(sink, question, extras_of_span(hit, extras));
	if (question->has_sleeps)
		sleep_details_json(sink, sleeps_of_span(hit));
	if (!place)
		return;
	sink_text(sink, ",\"depth\":");
	sink_u64(sink, place->depth);
	if (place->is_rootless)
		sink_text(sink, ",\"rootless\":true");
	if (place->is_cut)
		sink_text(sink, ",\"cut\":true");
	if (place->dropped)
		sink_printf(sink, ",\"dropped\":%" PRIu64, place->dropped);
}

static void write_marks(struct sink *sink, const struct tree_place *place)
{
	if (place->is_rootless)
		sink_text(sink, "  (its root has not ended)");
	if (place->is_cut)
		sink_text(sink, "  (this tree is cut)");
	if (place->dropped)
		sink_printf(sink, "  (%" PRIu64 " dropped within)", place->dropped);
}

void span_details_text(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place)
{
	__int128 extras[EXTRAS_MAX];

	if (extras_part_count(question)) {
		sink_text(sink, "  ");
		extras_write_text_parts(sink, question, extras_of_span(hit, extras));
	}
	if (place)
		write_marks(sink, place);
	sink_text(sink, "\n");
	if (question->has_sleeps)
		sleep_details_text(sink, sleeps_of_span(hit));
}
