// Folded stacks for flame graphs: the key's values, then the frames from the outermost, then a
// weight.
#include "output/summary.h"

// The format has no way to quote its separator.
static void end_frame(struct sink *sink, char *end)
{
	for (; sink->cursor < end; sink->cursor++)
		if (*sink->cursor == ';')
			*sink->cursor = ',';
	sink_text(sink, ";");
}

static void write_frame(struct sink *sink, const char *name)
{
	size_t length = strlen(name);

	end_frame(sink, text_escape(sink_reserve(sink, TEXT_ESCAPED_MAX(length)), name, length,
				    ESCAPE_BARE));
}

static void write_key(struct sink *sink, const struct query *query, const struct hit *hit)
{
	(void)query;
	for (size_t i = 0; i < hit->site->fields.count; i++)
		end_frame(sink, datum_text(sink_reserve(sink, datum_room(&hit->data[i])),
					   &hit->data[i], ESCAPE_BARE));
	if (hit->stack && hit->stack->is_cut)
		write_frame(sink, "...");
	for (size_t i = hit->stack ? hit->stack->depth : 0; i; i--)
		write_frame(sink, hit->stack->frames[i - 1]);
	if (sink->cursor == sink->start)
		write_frame(sink, hit->site->label);
	sink->cursor--;
	summary_mark_cut(sink, hit);
}

static void write_summary(struct sink *sink, const struct summary_view *view)
{
	vec_each(row, &view->rows) {
		sink_text(sink, (*row)->key);
		sink_text(sink, " ");
		sink_i128(sink, query_has_value(view->query) ? (*row)->sum : (*row)->count);
		sink_text(sink, "\n");
		sink_end_record(sink);
	}
}

const struct summary_format folded_summary = { .key = write_key, .write = write_summary };
