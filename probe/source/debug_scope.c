#include "source/debug_scope.h"

#include "dwarf/location.h"
#include "source/source.h"

#include <inttypes.h>

static void explain_unknown(const struct site *site, const char *name, const char *why)
{
	char *label = pattern_spell(site->provider, site->name, site->source->kind);

	if (search_is_first_remark(site->usdt.search, xasprintf("variable %s %s", label, name)))
		diag_note("%s: %s shows as unknown at the site at 0x%" PRIx64 ": %s", label, name,
			  site->address, why);
	free(label);
}

static int find_variable(const struct site *site, const char *name, struct variable *variable)
{
	struct debug_variable found;
	int error = debug_find_variable(&site->place, name, &found);

	if (error)
		return error;
	if (location_why_unknown(found.location))
		explain_unknown(site, name, location_why_unknown(found.location));
	*variable = (struct variable){ found.type, found.location };
	return 0;
}

static int find_type(const struct site *site, const char *name, const struct type **type)
{
	return debug_find_type(&site->place, name, type);
}

static int find_enumerator(const struct site *site, const char *name,
			   const struct enumerator **enumerator)
{
	return debug_find_enumerator(&site->place, name, enumerator);
}

static void each_local(const struct site *site, name_handler *handler, void *context)
{
	debug_variable_list locals = { 0 };
	struct diag_message ignored;

	diag_captured(&ignored, debug_list_locals(&site->place, &locals));
	vec_each(local, &locals)
		handler(context, local->name);
	vec_free(&locals);
}

// The argument has its value without a type, so damaged debug data does not end the run.
static int find_argument_type(const struct site *site, size_t index, const struct type **type)
{
	struct diag_message why;
	int error;

	if (site->place.kind != PLACE_WITHIN)
		return -ENOENT;
	error = diag_captured(
		&why, debug_find_operand_type(&site->place, &site->arguments[index].operand, type));
	if (error && error != -ENOENT &&
	    search_is_first_remark(site->usdt.search, xstrdup(why.text)))
		diag_note("undeclared arguments get no types: %s", why.text);
	return error && error != -EINPROGRESS ? -ENOENT : error;
}

static const char *why_no_debug_data(const struct site *site)
{
	return debug_info_why_missing(site->place.info, site->place.address);
}

const struct site_scope debug_scope = {
	.find_variable = find_variable,
	.find_type = find_type,
	.find_enumerator = find_enumerator,
	.each_local = each_local,
	.find_argument_type = find_argument_type,
	.why_no_debug_data = why_no_debug_data,
};
