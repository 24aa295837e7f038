#include "output/listing.h"

#include "query/pattern.h"

void listing_json(struct sink *sink, const char *path, const struct site *site,
		  const struct variable_listing *variables)
{
	const struct usdt_site *note = path ? site->usdt.note : NULL;
	char *arguments = site_declarations(site);

	sink_text(sink, note ? "{\"type\":\"site\",\"file\":" : "{\"type\":\"tracepoint\"");
	if (note)
		sink_json_string(sink, path);
	sink_text(sink, ",\"provider\":");
	sink_json_string(sink, site->provider);
	sink_text(sink, ",\"probe\":");
	sink_json_string(sink, site->name);
	if (note) {
		sink_text(sink, ",\"offset\":");
		sink_u64(sink, note->offset);
		sink_text(sink, note->semaphore_offset || note->semaphore_is_unreachable
					? ",\"semaphore\":true"
					: ",\"semaphore\":false");
		sink_text(sink, ",\"operands\":[");
		for (size_t i = 0; i < note->operand_count; i++) {
			sink_text(sink, i ? "," : "");
			sink_json_string(sink, note->operand_texts[i]);
		}
		sink_text(sink, "]");
	}
	sink_text(sink, ",\"signature\":");
	sink_json_string(sink, arguments);
	if (variables->variables.count) {
		sink_text(sink, ",\"variables\":");
		variable_listing_json(sink, variables);
	}
	sink_text(sink, "}\n");
	sink_end_record(sink);
	free(arguments);
}

void listing_text(struct sink *sink, const struct site *site, size_t site_count, bool has_semaphore,
		  const struct variable_listing *variables)
{
	char *arguments = site_declarations(site);
	char *name = pattern_spell(site->provider, site->name, site->source->kind);
	bool has_remarks = site_count > 1 || has_semaphore;

	sink_text(sink, site->source->is_in_process ? "  " : "");
	sink_style(sink, STYLE_PROBE);
	sink_text(sink, name);
	sink_style(sink, STYLE_PLAIN);
	sink_text(sink, "(");
	sink_escaped(sink, arguments, strlen(arguments), ESCAPE_BARE);
	sink_text(sink, ")");
	if (has_remarks || variables->variables.count) {
		sink_style(sink, STYLE_FAINT);
		sink_text(sink, "  # ");
		if (site_count > 1)
			sink_printf(sink, "%zu sites%s", site_count, has_semaphore ? ", " : "");
		sink_text(sink, has_semaphore ? "semaphore" : "");
		sink_text(sink, has_remarks && variables->variables.count ? "; " : "");
		variable_listing_text(sink, variables);
		sink_style(sink, STYLE_PLAIN);
	}
	sink_text(sink, "\n");
	sink_end_record(sink);
	free(arguments);
	free(name);
}
