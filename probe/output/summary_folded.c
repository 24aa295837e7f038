// Folded stacks for flame graphs: the key's values, then the frames from the outermost, then a
// weight.
#include "output/flame_path.h"
#include "output/view.h"

#include <ctype.h>

// What Unicode counts as white space, but for the control characters, which are escaped.
static bool has_wide_space(const char *text, size_t length)
{
	static const char *const spaces[] = { "\u00a0", "\u1680", "\u2000", "\u2001",
					      "\u2002", "\u2003", "\u2004", "\u2005",
					      "\u2006", "\u2007", "\u2008", "\u2009",
					      "\u200a", "\u202f", "\u205f", "\u3000" };

	for (size_t i = 0; i < LENGTH(spaces); i++)
		if (memmem(text, length, spaces[i], strlen(spaces[i])))
			return true;
	return false;
}

// flamegraph.pl and inferno take a number before the weight as another weight, for a differential
// graph. Perl knows the digits of every script. inferno also trims lines, and skips comments.
static bool would_be_misread(const char *text, size_t length)
{
	bool is_number = false, is_ascii = true;

	if (!length || text[0] == ' ' || text[0] == '#' || text[0] == '"')
		return true;
	for (const char *at = text; at < text + length; at++) {
		if (*at == ';')
			return true;
		is_ascii &= isascii(*at);
		is_number =
			*at == ' ' || (is_number && (!isascii(*at) || isdigit(*at) || *at == '.'));
	}
	return is_number || (!is_ascii && has_wide_space(text, length));
}

// The format itself knows no quotes, so even between them a semicolon must be escaped.
static void write_quoted(struct sink *sink, const char *text, size_t length)
{
	const char *end = text + length, *semicolon;

	sink_text(sink, "\"");
	for (; (semicolon = memchr(text, ';', end - text)); text = semicolon + 1) {
		sink_escaped(sink, text, semicolon - text, ESCAPE_QUOTED);
		sink_text(sink, "\\x3b");
	}
	sink_escaped(sink, text, end - text, ESCAPE_QUOTED);
	sink_text(sink, "\"");
}

// Only quoted text has escapes, so two texts never come out the same.
static void write_text(struct sink *sink, const char *text, size_t length)
{
	char *end = text_escape(sink_reserve(sink, TEXT_ESCAPED_MAX(length)), text, length,
				ESCAPE_BARE);

	if (end != sink->cursor + length || would_be_misread(text, length))
		write_quoted(sink, text, length);
	else
		sink->cursor = end;
}

static void write_frame(struct sink *sink, const char *name)
{
	write_text(sink, name, strlen(name));
	sink_text(sink, ";");
}

static void write_value(struct sink *sink, const struct datum *datum)
{
	if (datum->kind == FIELD_STRING && !datum->is_unknown) {
		write_text(sink, (const char *)datum->bytes, datum->length);
		sink_text(sink, datum->is_cut ? "..." : "");
	} else if (field_has_parts(datum->kind)) {
		char *text = xcalloc(datum_room(datum), 1);

		write_text(sink, text, datum_text(text, datum, ESCAPE_BARE) - text);
		free(text);
	} else {
		sink_datum(sink, datum, ESCAPE_BARE);
	}
	sink_text(sink, ";");
}

static void write_path(struct sink *sink, const struct question *question,
		       const struct summary_row *row)
{
	struct datum frame;

	for (size_t depth = 0; flame_path_frame(question, row, depth, &frame); depth++)
		write_value(sink, &frame);
	sink->cursor--;
	text_mark_cut(sink, &row->key);
}

void folded_write_views(struct sink *sink, const struct views *views)
{
	vec_each(view, views) {
		vec_each(row, &view->rows) {
			if (view->question->name)
				write_frame(sink, view->question->name);
			write_path(sink, view->question, *row);
			sink_text(sink, " ");
			sink_i128(sink, flame_path_weight(view->question, *row));
			sink_text(sink, "\n");
			sink_end_record(sink);
		}
	}
}
