// The sites that USDT notes describe. Their arguments are typed by the pattern's own signature, the
// user's provider files or a built-in one. A signature of the user's that disagrees with the note
// is passed over, with one message.
#include "query/agreement.h"
#include "source/debug_scope.h"
#include "source/source.h"

// Several questions may have read the same provider file, so its declarations are told apart by
// their lines. Each inline signature belongs to one question.
static bool is_first_remark(const struct site *site, const struct signature *signature)
{
	char *label = pattern_spell(site->provider, site->name, SOURCE_USDT);
	char *subject = signature->file
				? xasprintf("%s:%u %s", signature->file, signature->line, label)
				: xasprintf("%p %s", (const void *)signature, label);

	free(label);
	return search_is_first_remark(site->usdt.search, subject);
}

static void report_disagreement(const struct signature *signature, const struct site *site,
				const struct note_arguments *note)
{
	char *why;

	if (!is_first_remark(site, signature))
		return;
	why = signature_disagreement(signature, note);
	if (signature->file)
		diag_note(
			"%s:%u: the declaration of %s:%s is not applied: %s; correct it, or use the provider file of this build",
			signature->file, signature->line, site->provider, site->name, why);
	else
		diag_note(
			"the signature of %s:%s is not applied: %s; 'usdtprobe list' shows its arguments",
			site->provider, site->name, why);
	free(why);
}

// An inline signature comes before a declaration.
const struct signature *usdt_source_own_signature(const struct site *site,
						  const struct question *question,
						  const struct note_arguments *note)
{
	const struct pattern *pattern =
		question_pattern_for(question, SOURCE_USDT, site->provider, site->name);
	const struct signature *declared, *agreeing;

	if (pattern && pattern->has_signature) {
		if (signature_agrees(&pattern->signature, note))
			return &pattern->signature;
		report_disagreement(&pattern->signature, site, note);
	}
	if (question->is_raw ||
	    !(declared = signature_next(question->signatures, site->provider, site->name, NULL)))
		return NULL;
	if (!(agreeing = signature_find(question->signatures, site->usdt.note, note)))
		report_disagreement(declared, site, note);
	return agreeing;
}

// Probe macros pass an expression as it is, so the note knows a number's width better than a
// provider file does. Inline, a narrower type is a cast, but half of an address helps nobody.
static const struct type *keep_width(const struct site *site, const struct signature *signature,
				     size_t index, const struct operand *operand)
{
	const struct parameter *parameter = &signature->parameters[index];
	const struct type *declared = parameter->type;

	if (!type_is_integer(declared) ||
	    type_size(declared, site->pointer_size) >= operand->size ||
	    operand->kind == OPERAND_UNREADABLE)
		return declared;
	if (!signature->file) {
		if (!declaration_may_cut_pointer(declared, operand, site->pointer_size))
			return declared;
		if (is_first_remark(site, signature))
			diag_note(
				"%s:%s passes a pointer or a size_t as '%s', so all its %d bytes are shown; declare it as one of those",
				site->provider, site->name, parameter->name, site->pointer_size);
	}
	return type_integer(operand->size, declared->is_signed);
}

// A project's own provider file can only say `char *` for text that has a length and no NUL.
static const struct type *keep_length(const struct type *declared, const struct type *builtin)
{
	bool is_plain_string = type_is_c_string(declared) && declared->target->size == 1;

	return is_plain_string && builtin->kind == TYPE_COUNTED_TEXT ? builtin : declared;
}

static void add_declared(struct site *site, const struct question *question,
			 const struct signature *signature, const struct note_arguments *note,
			 size_t index)
{
	const struct parameter *parameter = &signature->parameters[index];
	struct operand operand = note->operands[index];
	const struct type *type = keep_width(site, signature, index, &operand);

	if (parameter->undefined_type && !question->is_raw)
		type = signature_find_enum(question->signatures, site->provider,
					   parameter->undefined_type)
			       ?: type;
	if (note->builtin)
		type = keep_length(type, note->builtin->parameters[index].type);
	if (type->kind == TYPE_POINTER || type->kind == TYPE_COUNTED_TEXT)
		operand = operand_as_address(operand);
	site_add_argument(site, parameter->name, type, operand);
}

void usdt_source_declare(struct site *site, const struct question *question,
			 const struct signature *signature, const struct note_arguments *note)
{
	site->argument_count = 0;
	for (size_t i = 0; i < note->count; i++)
		if (signature && i < signature->count)
			add_declared(site, question, signature, note, i);
		else
			site_add_argument(site, NULL, &type_undeclared, note->operands[i]);
}

static int describe(struct site *site, const struct question *question)
{
	const struct usdt_site *usdt = site->usdt.note;
	struct operand operands[USDT_OPERANDS_MAX];
	struct note_arguments note = { operands, usdt->operand_count, site->pointer_size, NULL,
				       usdt_file_image(site->usdt.file) };

	usdt_site_operands(site->usdt.file, usdt, operands);
	if (!question->is_raw) {
		unused_signatures_observe(&site->usdt.search->unused_signatures, question,
					  site->usdt.file, usdt);
		note.builtin = signature_find(signature_builtins(site->provider), usdt, &note);
	}
	usdt_source_declare(site, question,
			    usdt_source_own_signature(site, question, &note) ?: note.builtin,
			    &note);
	return 0;
}

void usdt_source_site(struct site *site, struct search *search, struct usdt_file *file,
		      const struct usdt_site *note)
{
	*site = (struct site){ .source = &usdt_source,
			       .provider = note->provider,
			       .name = note->name,
			       .address = note->address,
			       .pointer_size = file->pointer_size,
			       .scope = &debug_scope,
			       .place = { .info = debug_info_of(file, &search->enumerations),
					  .address = note->address },
			       .usdt = { search, file, note } };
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
		usdt_source_site(&site, search, file, note);
		error = handler(context, &site);
	}
	return error;
}

const struct source usdt_source = {
	.kind = SOURCE_USDT,
	.is_in_process = true,
	.arguments_max = USDT_OPERANDS_MAX,
	.each_site = each_site,
	.describe = describe,
};
