// The sites that USDT notes describe. Their arguments are typed by the pattern's own signature, the
// user's provider files or a built-in one. A signature of the user's that disagrees with the note
// is passed over, with one message.
#include "query/agreement.h"
#include "source/source.h"
#include "source/unused_signatures.h"

#include <search.h>
#include <string.h>

static int compare_texts(const void *left, const void *right)
{
	return strcmp(left, right);
}

// A probe may have many sites, in many files, but is spoken of once.
static bool is_first_remark(const struct usdt_site *site)
{
	static void *remarked;
	char *label = pattern_spell(site->provider, site->name, SOURCE_USDT);
	char *const *known = tsearch(label, &remarked, compare_texts);

	if (known && *known == label)
		return true;
	free(label);
	return false;
}

static void report_disagreement(const struct signature *signature, const struct usdt_site *site,
				const struct note_arguments *note)
{
	struct diag_message why;

	if (diag_captured(&why, signature_agrees(signature, note)) || !is_first_remark(site))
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
static const struct signature *choose_own(const struct question *question,
					  const struct pattern *pattern,
					  const struct usdt_site *site,
					  const struct note_arguments *note)
{
	const struct signature *declared, *agreeing;
	struct diag_message unused;

	if (pattern && pattern->has_signature) {
		if (diag_captured(&unused, signature_agrees(&pattern->signature, note)))
			return &pattern->signature;
		report_disagreement(&pattern->signature, site, note);
	}
	if (question->is_raw ||
	    !(declared = signature_next(question->signatures, site->provider, site->name, NULL)))
		return NULL;
	if (!(agreeing = signature_find(question->signatures, site, note)))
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

static int describe(struct site *site, const struct question *question)
{
	const struct usdt_site *usdt = site->usdt.note;
	const struct pattern *pattern =
		question_pattern_for(question, SOURCE_USDT, site->provider, site->name);
	struct operand operands[USDT_OPERANDS_MAX];
	struct note_arguments note = { operands, usdt->operand_count, site->pointer_size, NULL };

	usdt_site_operands(site->usdt.file, usdt, operands);
	if (question->signatures->files.count && !question->is_raw)
		unused_signatures_observe(question->signatures, site->usdt.file, usdt);
	if (!question->is_raw)
		note.builtin = signature_find(signature_builtins(site->provider), usdt, &note);

	const struct signature *used = choose_own(question, pattern, usdt, &note) ?: note.builtin;

	site->argument_count = usdt->operand_count;
	for (size_t i = 0; i < site->argument_count; i++) {
		struct argument *argument = &site->arguments[i];

		*argument = (struct argument){ .operand = operands[i] };
		if (!used || i >= used->count)
			continue;
		argument->parameter = used->parameters[i];
		if (parameter_is_pointer(&argument->parameter))
			argument->operand = operand_as_address(operands[i]);
		keep_width(argument, used, usdt, site->pointer_size);
		if (note.builtin)
			keep_length(&argument->parameter, &note.builtin->parameters[i]);
	}
	return 0;
}

void usdt_source_site(struct site *site, struct usdt_file *file, const struct usdt_site *note)
{
	*site = (struct site){ .source = &usdt_source,
			       .provider = note->provider,
			       .name = note->name,
			       .address = note->address,
			       .pointer_size = file->pointer_size,
			       .usdt = { file, note } };
}

static int each_site(struct search *search, struct usdt_file *file, site_handler *handler,
		     void *context)
{
	struct site site;
	int error = 0;

	for (const struct usdt_site *note = file->sites;
	     !error && note < file->sites + file->site_count; note++) {
		if (!search_offer(search, SOURCE_USDT, note->provider, note->name))
			continue;
		usdt_source_site(&site, file, note);
		error = handler(context, &site);
	}
	return error;
}

const struct source usdt_source = {
	.kind = SOURCE_USDT, .is_in_process = true, .each_site = each_site, .describe = describe
};
