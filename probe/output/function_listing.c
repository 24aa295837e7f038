#include "output/function_listing.h"

#include "query/function_name.h"
#include "source/function_site.h"

static void write_json(struct sink *sink, const char *path, const struct site *site)
{
	static const char *const kinds[] = {
		[POINT_CALLER] = "caller", [POINT_ENTRY] = "entry",
		[POINT_UNWIND] = "unwind", [POINT_INLINED] = "inlined",
		[POINT_RETURN] = "return", [POINT_TAIL_JUMP] = "tail-jump",
		[POINT_LOOP] = "loop",
	};
	const struct function_site *function = site->function;
	char *arguments = site_declarations(site);

	sink_text(sink, "{\"type\":\"site\",\"file\":");
	sink_json_string(sink, path);
	sink_text(sink, ",\"provider\":");
	sink_json_string(sink, site->provider);
	sink_text(sink, ",\"probe\":");
	sink_json_string(sink, site->name);
	sink_text(sink, ",\"offset\":");
	sink_u64(sink, function->offset);
	sink_text(sink, ",\"semaphore\":false,\"operands\":[],\"signature\":");
	sink_json_string(sink, arguments);
	if (function->copy.symbol) {
		sink_text(sink, ",\"symbol\":");
		sink_json_string(sink, function->copy.symbol);
	}
	sink_printf(sink, ",\"at\":\"%s\",\"emulated\":%s}\n", kinds[function->point->kind],
		    function->point->is_emulated ? "true" : "false");
	sink_end_record(sink);
	free(arguments);
}

static void write_count(struct sink *sink, size_t count, const char *what, bool *is_first)
{
	if (!count)
		return;
	sink_printf(sink, "%s%zu %s", *is_first ? "  # " : ", ", count, what);
	*is_first = false;
}

static void write_line(struct sink *sink, const struct function_line *line)
{
	bool is_first = true;

	sink_text(sink, "  ");
	sink_style(sink, STYLE_PROBE);
	sink_text(sink, line->probe);
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "(");
	sink_escaped(sink, line->arguments, strlen(line->arguments), ESCAPE_BARE);
	sink_text(sink, ")");
	sink_style(sink, STYLE_FAINT);
	write_count(sink, line->site_count > 1 ? line->site_count : 0, "sites", &is_first);
	write_count(sink, line->inlined_count, "inlined", &is_first);
	write_count(sink, line->stepped_count, "single-stepped", &is_first);
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "\n");
	sink_end_record(sink);
}

void function_listing_finish(struct function_listing *listing)
{
	if (listing->function && !listing->has_heading) {
		sink_styled(listing->sink, STYLE_HEADING, listing->path);
		sink_text(listing->sink, "\n");
		listing->has_heading = true;
	}
	for (struct function_line *line = listing->lines;
	     line < listing->lines + LENGTH(listing->lines); line++) {
		if (line->site_count)
			write_line(listing->sink, line);
		free(line->probe);
		free(line->arguments);
		*line = (struct function_line){ 0 };
	}
	free(listing->function);
	listing->function = NULL;
}

void function_listing_add(struct function_listing *listing, const struct site *site)
{
	const struct point *point = site->function->point;
	struct function_line *line = &listing->lines[site->function->is_return];
	size_t length = function_name_length(site->name, strlen(site->name));

	if (listing->is_json) {
		write_json(listing->sink, listing->path, site);
		return;
	}
	if (!listing->function || strncmp(listing->function, site->name, length) != 0 ||
	    listing->function[length]) {
		function_listing_finish(listing);
		listing->function = xstrndup(site->name, length);
	}
	if (!line->site_count++) {
		line->probe = pattern_spell(site->provider, site->name, SOURCE_FUNCTION);
		line->arguments = site_declarations(site);
	}
	line->inlined_count += point->kind == POINT_INLINED;
	line->stepped_count += !point->is_emulated;
}
