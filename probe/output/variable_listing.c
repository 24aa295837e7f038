#include "output/variable_listing.h"

#include "dwarf/location.h"
#include "query/type_name.h"

struct wanted {
	const struct variable_listing *listing;
	const char *name;
};

// The index holds each variable's number, counted from 1.
static bool has_name(const void *item, const void *key)
{
	const struct wanted *wanted = key;

	return !strcmp(wanted->listing->variables.items[(uintptr_t)item - 1].name, wanted->name);
}

int variable_listing_add(struct variable_listing *listing, const struct site *site)
{
	debug_variable_list locals = { 0 };
	int error = debug_list_locals(&site->place, &locals);

	listing->pointer_size = site->pointer_size;
	vec_each(local, &locals) {
		struct listed_variable variable = { local->name, local->type,
						    location_why_unknown(local->location) };
		uint64_t hash = index_hash(local->name, strlen(local->name));
		struct index_entry *entry = index_find(&listing->by_name, hash, has_name,
						       &(struct wanted){ listing, local->name });

		if (!entry->item) {
			vec_push(&listing->variables, variable);
			index_fill(&listing->by_name, entry, hash,
				   (void *)listing->variables.count);
		} else if (!variable.why_unknown) {
			listing->variables.items[(uintptr_t)entry->item - 1] = variable;
		}
	}
	vec_free(&locals);
	return error;
}

void variable_listing_free(struct variable_listing *listing)
{
	vec_free(&listing->variables);
	free(listing->by_name.entries);
}

static void write_escaped(struct sink *sink, const char *text)
{
	sink_escaped(sink, text, strlen(text), ESCAPE_BARE);
}

void variable_listing_text(struct sink *sink, const struct variable_listing *listing)
{
	size_t known = 0, unknown = 0;

	vec_each(variable, &listing->variables) {
		if (variable->why_unknown)
			continue;

		char *type = type_spell(variable->type, listing->pointer_size);
		sink_text(sink, known++ ? ", " : "variables: ");
		write_escaped(sink, type);
		sink_text(sink, *type && type[strlen(type) - 1] == '*' ? "" : " ");
		write_escaped(sink, variable->name);
		free(type);
	}
	vec_each(variable, &listing->variables) {
		if (!variable->why_unknown)
			continue;
		sink_text(sink, unknown++ ? ", " : known ? "; unknown there: " : "unknown there: ");
		write_escaped(sink, variable->name);
	}
}

void variable_listing_json(struct sink *sink, const struct variable_listing *listing)
{
	sink_text(sink, "[");
	vec_each(variable, &listing->variables) {
		char *type = type_spell(variable->type, listing->pointer_size);

		sink_text(sink,
			  variable == listing->variables.items ? "{\"name\":" : ",{\"name\":");
		sink_json_string(sink, variable->name);
		sink_text(sink, ",\"type\":");
		sink_json_string(sink, type);
		if (variable->why_unknown) {
			sink_text(sink, ",\"unknown\":");
			sink_json_string(sink, variable->why_unknown);
		}
		sink_text(sink, "}");
		free(type);
	}
	sink_text(sink, "]");
}
