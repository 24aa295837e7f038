#include "plan/describe.h"

#include "plan/unused_signatures.h"
#include "query/agreement.h"

#include <search.h>
#include <string.h>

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

static int compare_texts(const void *left, const void *right)
{
	return strcmp(left, right);
}

// A probe may have many sites, in many files, but is spoken of once.
static bool is_first_remark(const struct usdt_site *site)
{
	static void *remarked;
	char *label = pattern_spell(site->provider, site->name, false);
	char *const *known = tsearch(label, &remarked, compare_texts);

	if (known && *known == label)
		return true;
	free(label);
	return false;
}

static void report_disagreement(const struct signature *signature, const struct usdt_site *site,
				const struct note_arguments *note)
{
	struct problem why;

	if (signature_agrees(signature, note, &why) || !is_first_remark(site))
		return;
	if (signature->file)
		diag_note(
			"%s:%u: the declaration of %s:%s is not applied: %s; correct it, or use the provider file of this build",
			signature->file, signature->line, site->provider, site->name, why.text);
	else
		diag_note(
			"the signature of %s:%s is not applied: %s; 'usdtprobe list' shows its arguments",
			site->provider, site->name, why.text);
}

// The inline signature or else the user's declaration, if it agrees with the note.
static const struct signature *choose_own(const struct query *query, const struct pattern *pattern,
					  const struct usdt_site *site,
					  const struct note_arguments *note)
{
	const struct signature *declared, *agreeing;
	struct problem unused;

	if (pattern && pattern->has_signature) {
		if (signature_agrees(&pattern->signature, note, &unused))
			return &pattern->signature;
		report_disagreement(&pattern->signature, site, note);
	}
	if (query->is_raw ||
	    !(declared = signature_next(&query->signatures, site->provider, site->name, NULL)))
		return NULL;
	if (!(agreeing = signature_find(&query->signatures, site, note)))
		report_disagreement(declared, site, note);
	return agreeing;
}

// Probe macros pass an expression as it is, so the note knows a number's width better than a
// provider file does. Inline, a narrower type is a cast, but half of an address helps nobody.
static void keep_width(struct argument *argument, const struct signature *signature,
		       const struct usdt_site *site, uint8_t pointer_size)
{
	struct parameter *parameter = &argument->parameter;

	if (parameter->kind != PARAMETER_INTEGER ||
	    (parameter->size ?: pointer_size) >= argument->operand.size ||
	    argument->operand.kind == OPERAND_UNREADABLE)
		return;
	if (!signature->file) {
		if (!parameter_may_cut_pointer(parameter, &argument->operand, pointer_size))
			return;
		if (is_first_remark(site))
			diag_note(
				"%s:%s passes a pointer or a size_t as '%s', so all its %d bytes are shown; declare it as one of those",
				site->provider, site->name, parameter->name, pointer_size);
	}
	parameter->size = argument->operand.size;
}

// A project's own provider file can only say `char *` for text that has a length and no NUL.
static void keep_length(struct parameter *parameter, const struct parameter *builtin)
{
	if (parameter->kind == PARAMETER_STRING && !parameter->char_size &&
	    builtin->kind == PARAMETER_COUNTED_STRING) {
		parameter->kind = PARAMETER_COUNTED_STRING;
		parameter->length_index = builtin->length_index;
	}
}

void plan_describe(const struct query *query, const struct pattern *pattern, struct usdt_file *file,
		   const struct usdt_site *site, struct source *source)
{
	struct operand operands[USDT_OPERANDS_MAX];
	struct note_arguments note = { operands, site->operand_count, file->pointer_size, NULL };

	usdt_site_operands(file, site, operands);
	if (query->signatures.files.count && !query->is_raw)
		unused_signatures_observe(&query->signatures, file, site);
	if (!query->is_raw)
		note.builtin = signature_find(signature_builtins(site->provider), site, &note);

	const struct signature *used = choose_own(query, pattern, site, &note) ?: note.builtin;

	*source = (struct source){ .provider = site->provider,
				   .name = site->name,
				   .address = site->address,
				   .pointer_size = file->pointer_size,
				   .argument_count = site->operand_count };
	for (size_t i = 0; i < site->operand_count; i++) {
		struct argument *argument = &source->arguments[i];

		argument->operand = operands[i];
		if (!used || i >= used->count)
			continue;
		argument->parameter = used->parameters[i];
		if (parameter_is_pointer(&argument->parameter))
			argument->operand = operand_as_address(operands[i]);
		keep_width(argument, used, site, file->pointer_size);
		if (note.builtin)
			keep_length(&argument->parameter, &note.builtin->parameters[i]);
	}
}

void plan_report_unused_signatures(const struct query *query)
{
	unused_signatures_report(&query->signatures);
}
