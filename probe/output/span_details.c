#include "output/span_details.h"

#include "output/extras.h"

#include <inttypes.h>

static void write_end_raw(struct sink *sink, const struct tuple *end)
{
	bool is_first = true;

	for (size_t i = 0; i < end->schema->fields.count; i++) {
		if (!end->data[i].is_guessed)
			continue;
		sink_text(sink, is_first ? ",\"end_raw\":{" : ",");
		sink_json_string(sink, end->schema->fields.items[i].name);
		sink_text(sink, ":");
		sink_u64(sink, end->data[i].number);
		is_first = false;
	}
	sink_text(sink, is_first ? "" : "}");
}

static void write_end_truncated(struct sink *sink, const struct tuple *end)
{
	bool is_first = true;

	for (size_t i = 0; i < end->schema->fields.count; i++) {
		if (!end->data[i].is_cut)
			continue;
		sink_text(sink, is_first ? ",\"end_truncated\":[" : ",");
		sink_json_string(sink, end->schema->fields.items[i].name);
		is_first = false;
	}
	sink_text(sink, is_first ? "" : "]");
}

static void write_end(struct sink *sink, const struct tuple *end)
{
	sink_text(sink, ",\"end\":{");
	json_members(sink, end);
	sink_text(sink, "}");
	write_end_raw(sink, end);
	json_names(sink, end, "end_names");
	write_end_truncated(sink, end);
}

void span_details_json(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place)
{
	struct tuple end = hit_end_tuple(hit);
	__int128 extras[EXTRAS_MAX];

	if (end.schema)
		write_end(sink, &end);
	extras_write_json_parts(sink, question, extras_of_span(hit, extras));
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

void span_details_text(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place)
{
	__int128 extras[EXTRAS_MAX];

	if (extras_part_count(question)) {
		sink_text(sink, "  ");
		extras_write_text_parts(sink, question, extras_of_span(hit, extras));
	}
	if (!place)
		return;
	if (place->is_rootless)
		sink_text(sink, "  (its root has not ended)");
	if (place->is_cut)
		sink_text(sink, "  (this tree is cut)");
	if (place->dropped)
		sink_printf(sink, "  (%" PRIu64 " dropped within)", place->dropped);
}
