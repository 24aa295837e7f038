#include "output/listing.h"

#include "query/pattern.h"

void listing_json(struct sink *sink, const char *path, const struct usdt_site *site,
		  const struct source *source)
{
	char *arguments = source_declarations(source);

	sink_text(sink, site ? "{\"type\":\"site\",\"file\":" : "{\"type\":\"tracepoint\"");
	if (site)
		sink_json_string(sink, path);
	sink_text(sink, ",\"provider\":");
	sink_json_string(sink, source->provider);
	sink_text(sink, ",\"probe\":");
	sink_json_string(sink, source->name);
	if (site) {
		sink_text(sink, ",\"offset\":");
		sink_u64(sink, site->offset);
		sink_text(sink, site->semaphore_offset || site->semaphore_is_unreachable
					? ",\"semaphore\":true"
					: ",\"semaphore\":false");
		sink_text(sink, ",\"operands\":[");
		for (size_t i = 0; i < site->operand_count; i++) {
			sink_text(sink, i ? "," : "");
			sink_json_string(sink, site->operand_texts[i]);
		}
		sink_text(sink, "]");
	}
	sink_text(sink, ",\"signature\":");
	sink_json_string(sink, arguments);
	sink_text(sink, "}\n");
	sink_end_record(sink);
	free(arguments);
}

void listing_text(struct sink *sink, const struct source *source, size_t site_count,
		  bool has_semaphore)
{
	char *arguments = source_declarations(source);
	char *name = pattern_spell(source->provider, source->name, source->is_tracepoint);

	sink_text(sink, source->is_tracepoint ? "" : "  ");
	sink_style(sink, STYLE_PROBE);
	sink_text(sink, name);
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "(");
	sink_escaped(sink, arguments, strlen(arguments), ESCAPE_BARE);
	sink_text(sink, ")");
	if (site_count > 1 || has_semaphore) {
		sink_style(sink, STYLE_FAINT);
		sink_text(sink, "  # ");
		if (site_count > 1)
			sink_printf(sink, "%zu sites%s", site_count, has_semaphore ? ", " : "");
		sink_text(sink, has_semaphore ? "semaphore" : "");
		sink_style(sink, STYLE_PLAIN);
	}
	sink_text(sink, "\n");
	sink_end_record(sink);
	free(arguments);
	free(name);
}
