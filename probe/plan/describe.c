#include "plan/describe.h"

bool pattern_names_probe(const struct pattern *pattern, const char *provider, const char *name,
			 bool is_tracepoint)
{
	return pattern->is_tracepoint == is_tracepoint && pattern_matches(pattern, provider, name);
}

const struct pattern *plan_pattern_for(const struct query *query, const char *provider,
				       const char *name, bool is_tracepoint)
{
	const struct pattern *first = NULL;

	// In '* tick(int n)' the signature is meant, although the glob comes first.
	vec_each(pattern, &query->patterns)
		if ((!first || (pattern->has_signature && !first->has_signature)) &&
		    pattern_names_probe(pattern, provider, name, is_tracepoint))
			first = pattern;
	return first;
}

void plan_describe(const struct query *query, const struct pattern *pattern, struct usdt_file *file,
		   const struct usdt_site *site, struct source *source)
{
	struct operand operands[USDT_OPERANDS_MAX];
	const struct signature *used = NULL;

	usdt_site_operands(file, site, operands);
	if (pattern && pattern->has_signature)
		used = &pattern->signature;
	else if (!query->is_raw)
		used = signature_find(&query->signatures, site, operands, file->pointer_size);
	*source = (struct source){ .provider = site->provider,
				   .name = site->name,
				   .address = site->address,
				   .pointer_size = file->pointer_size,
				   .argument_count = site->operand_count };
	for (size_t i = 0; i < site->operand_count; i++) {
		source->arguments[i].operand = operands[i];
		if (used && i < used->count)
			source->arguments[i].parameter = used->parameters[i];
	}
}
