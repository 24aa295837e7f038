// DTrace provider files: provider NAME { probe NAME(PARAMETERS); ... };
#include "query/c_enum.h"
#include "query/c_struct.h"
#include "query/pattern.h"

enum { PROBES_MAX = 100000 };

struct parser {
	struct c_cursor cursor;
	struct c_scope scope;
	signature_list *list;
	size_t first; // of this file's signatures
	bool has_provider;
};

// A name may have hyphens in it, where they stand for "__".
static char *parse_name(struct c_cursor *cursor)
{
	const struct c_token *first = cursor->at;
	size_t length = 0;

	if (first->kind != C_WORD)
		return NULL;
	do
		length += cursor->at++->length;
	while (c_token_is(cursor->at, "-") ||
	       (c_token_is(cursor->at - 1, "-") &&
		(cursor->at->kind == C_WORD || cursor->at->kind == C_NUMBER)));

	char *name = xcalloc(length + 1, 1), *end = name;
	for (; first < cursor->at; first++)
		end = mempcpy(end, first->text, first->length);
	return name;
}

static int parse_probe(struct parser *parser, const char *provider)
{
	struct c_cursor *cursor = &parser->cursor;
	size_t order = parser->list->count;

	if (order == PROBES_MAX)
		return c_error(cursor, "there are more than %d probes", PROBES_MAX);

	struct signature *signature =
		vec_push(parser->list, (struct signature){ .order = order,
							   .file = cursor->file,
							   .line = cursor->at->line });
	signature->provider = xstrdup(provider);
	signature->probe = parse_name(cursor);
	if (!signature->probe)
		return c_unexpected(cursor, "the probe's name");
	if (c_accept(cursor, "(")) {
		if (c_parse_parameters(cursor, &parser->scope, signature))
			return -EUSAGE;
		if (!c_accept(cursor, ")"))
			return c_unexpected(cursor, "',' or ')'");
	}
	// The translated arguments are what D scripts see. The probe passes those before the colon.
	if (c_accept(cursor, ":") && c_token_is(cursor->at, "(") && c_skip_group(cursor))
		return -EUSAGE;
	// SystemTap's dtrace does not insist on the ';'.
	if (c_token_is(cursor->at, "probe") || c_token_is(cursor->at, "}") || c_accept(cursor, ";"))
		return 0;
	return c_unexpected(cursor, "';' after the probe");
}

// Reads "PROBE WORD" in a pragma, which follows the declaration that it is about.
static int parse_probe_and_word(struct c_cursor *cursor, const char *last_probe, const char *usage,
				char **word)
{
	const struct c_token *probe = cursor->at;

	if (probe->kind != C_WORD || probe[1].kind != C_WORD || probe[2].kind != C_PRAGMA_END)
		return c_error(cursor, "expected '#pragma usdtprobe %s'", usage);
	if (!last_probe || !c_token_is(probe, last_probe))
		return c_error(cursor, "this pragma must follow the declaration of '%.*s'",
			       C_TOKEN_TEXT(probe));
	free(*word);
	*word = xstrndup(probe[1].text, probe[1].length);
	cursor->at += 2;
	return 0;
}

static bool parse_span_probe(struct c_cursor *cursor, struct span_declaration *span,
			     enum span_role role)
{
	return !span->probes[role] && (span->probes[role] = parse_name(cursor));
}

// Keeps the text between the parentheses behind START, once it is known to be a signature.
static int parse_start_signature(struct c_cursor *cursor, struct span_declaration *span)
{
	const struct c_token *open = cursor->at;
	const struct c_token *after = c_after_group(open), *at = open;
	struct signature checked;
	struct diag_message why;

	while (at != after && at->kind != C_PRAGMA_END)
		at++;
	if (at != after)
		return c_error(cursor, "this '(' is not closed on its line");
	span->start_signature = xstrndup(open[1].text, after[-1].text - open[1].text);
	if (diag_captured(&why, signature_parse(&checked, span->start_signature)))
		return c_error(cursor, "%.400s", why.text);
	signature_free(&checked);
	cursor->at = after;
	return 0;
}

static bool parse_span_options(struct c_cursor *cursor, struct span_declaration *span)
{
	bool is_right = true;

	// Each of the options makes it single.
	for (; is_right && cursor->at->kind != C_PRAGMA_END; span->is_single = true)
		if (c_accept(cursor, "inner"))
			is_right = parse_span_probe(cursor, span, ROLE_INNER);
		else if (c_accept(cursor, "cancel"))
			is_right = parse_span_probe(cursor, span, ROLE_CANCEL);
		else
			is_right = c_accept(cursor, "single");
	return is_right;
}

static int parse_span(struct parser *parser, const char *provider)
{
	struct c_cursor *cursor = &parser->cursor;
	struct span_declaration *span;
	bool has_start;

	if (!provider)
		return c_error(cursor, "a span must be declared inside its provider's braces");
	span = vec_push(&parser->list->spans,
			(struct span_declaration){ xstrdup(provider), .name = parse_name(cursor) });
	has_start = span->name && parse_span_probe(cursor, span, ROLE_START);
	if (has_start && c_token_is(cursor->at, "(") && parse_start_signature(cursor, span))
		return -EUSAGE;
	if (has_start && parse_span_probe(cursor, span, ROLE_END) &&
	    parse_span_options(cursor, span))
		return 0;
	return c_error(
		cursor,
		"expected '#pragma usdtprobe span NAME START END [single] [cancel PROBE] [inner PROBE]'");
}

// `provider` is NULL outside of any.
static int parse_pragma(struct parser *parser, const char *provider)
{
	struct c_cursor *cursor = &parser->cursor;
	signature_list *list = parser->list;
	struct signature none = { 0 };
	struct signature *last =
		list->count > parser->first ? &list->items[list->count - 1] : &none;
	int error;

	cursor->at++;
	if (c_accept(cursor, "span"))
		error = parse_span(parser, provider);
	else if (c_accept(cursor, "companion"))
		error = parse_probe_and_word(cursor, last->probe, "companion PROBE OTHER_PROBE",
					     &last->companion);
	else if (c_accept(cursor, "requires"))
		error = parse_probe_and_word(cursor, last->probe, "requires PROBE SYMBOL",
					     &last->required_symbol);
	else
		error = c_unexpected(cursor,
				     "'span', 'companion' or 'requires' after '#pragma usdtprobe'");
	cursor->at += !error;
	return error;
}

static int parse_enum(struct parser *parser)
{
	const struct type *type;
	const struct c_token *tag;

	return c_parse_enum(&parser->cursor, &parser->scope, false, &type, &tag);
}

static int parse_struct(struct parser *parser)
{
	const struct type *type;

	return c_parse_struct(&parser->cursor, &parser->scope, false, &type);
}

static int parse_members(struct parser *parser, const char *provider)
{
	struct c_cursor *cursor = &parser->cursor;
	int status = 0;

	if (!c_accept(cursor, "{"))
		return c_unexpected(cursor, "'{' after the provider's name");
	while (!status && !c_accept(cursor, "}"))
		if (c_accept(cursor, "probe"))
			status = parse_probe(parser, provider);
		else if (cursor->at->kind == C_PRAGMA)
			status = parse_pragma(parser, provider);
		else if (c_accept(cursor, "typedef"))
			status = c_parse_typedef(cursor, &parser->scope);
		else if (c_accept(cursor, "enum"))
			status = parse_enum(parser);
		else if (c_starts_struct(cursor->at))
			status = parse_struct(parser);
		else if (!c_accept(cursor, ";"))
			status = c_unexpected(cursor, "'probe' or '}'");
	return status;
}

static int parse_provider(struct parser *parser)
{
	enum { NAME_LENGTH_MAX = 256 };

	c_accept(&parser->cursor, "provider");

	char *name = parse_name(&parser->cursor);
	int status = name && strlen(name) <= NAME_LENGTH_MAX
			     ? parse_members(parser, name)
			     : c_unexpected(&parser->cursor,
					    "the provider's name, of at most 256 bytes");

	parser->has_provider = true;
	free(name);
	return status;
}

static int parse_declarations(struct parser *parser, const struct c_token *end);

// The brace of `namespace app {` or `extern "C" {`, or NULL if no such block starts here.
static const struct c_token *brace_of_block(const struct c_token *at)
{
	if (c_token_is(at, "extern") && at[1].kind == C_QUOTED)
		at += 2;
	else if (c_token_is(at, "namespace"))
		while (at->kind == C_WORD || c_token_is(at, "::"))
			at++;
	else
		return NULL;
	return c_token_is(at, "{") ? at : NULL;
}

static int parse_block(struct parser *parser)
{
	struct c_cursor *cursor = &parser->cursor;
	const struct c_token *name = cursor->at + 1, *brace = brace_of_block(cursor->at);
	struct c_cursor after = { brace, cursor->file };
	size_t outer;
	int status =
		c_skip_group(&after) ?: c_scope_enter(cursor, &parser->scope, name, brace, &outer);

	if (status)
		return status;
	cursor->at = brace + 1;
	status = parse_declarations(parser, after.at - 1);
	c_scope_leave(&parser->scope, outer);
	return status;
}

// Anything else, such as a function, a translator or an inline, is passed over.
static int parse_declarations(struct parser *parser, const struct c_token *end)
{
	struct c_cursor *cursor = &parser->cursor;
	int status = 0;

	while (!status && cursor->at < end)
		if (c_token_is(cursor->at, "provider") && cursor->at[1].kind == C_WORD)
			status = parse_provider(parser);
		else if (c_token_is(cursor->at, "probe") && cursor->at[1].kind == C_WORD)
			status = c_error(cursor,
					 "this probe is outside any 'provider NAME { ... };'");
		else if (cursor->at->kind == C_PRAGMA)
			status = parse_pragma(parser, NULL);
		else if (c_accept(cursor, "typedef"))
			status = c_parse_typedef(cursor, &parser->scope);
		else if (c_accept(cursor, "enum"))
			status = parse_enum(parser);
		else if (c_starts_struct(cursor->at))
			status = parse_struct(parser);
		else if (c_token_is(cursor->at, "using"))
			c_parse_using(cursor, &parser->scope);
		else if (brace_of_block(cursor->at))
			status = parse_block(parser);
		else if (c_token_is(cursor->at, "_Pragma") && cursor->at[1].kind != C_END &&
			 memmem(cursor->at[2].text, cursor->at[2].length, "pack", 4))
			status = c_error(cursor, "write this as '#pragma pack'");
		else if (c_token_opens_group(cursor->at))
			status = c_skip_group(cursor);
		else
			c_note_constant((struct c_cursor){ cursor->at++, cursor->file },
					&parser->scope);
	return status;
}

static int parse_file(struct parser *parser, const c_token_list *tokens)
{
	int status = parse_declarations(parser, &tokens->items[tokens->count - 1]);

	if (!status && !parser->has_provider && !parser->scope.has_type)
		return c_error(
			&parser->cursor,
			"no probes are declared; expected 'provider NAME { probe NAME(int n); };'");
	return status;
}

static int compare_signatures(const void *left, const void *right)
{
	const struct signature *a = left, *b = right;

	return probe_names_compare(a->probe, b->probe)
		       ?: (a->order > b->order) - (a->order < b->order);
}

int signature_parse_providers(signature_list *list, const char *name, const char *text, size_t size)
{
	const char *file = *vec_push(&list->files, xstrdup(name));
	struct parser parser = { .cursor.file = file,
				 .scope = { .types = &list->types, .names = &list->names },
				 .list = list,
				 .first = list->count };
	c_token_list source = { 0 }, tokens = { 0 };
	c_text_list pasted = { 0 };

	if (size > PROVIDER_FILE_SIZE_MAX)
		return diag_error(EUSAGE, "%s:1: a provider file may have at most %d MiB", name,
				  PROVIDER_FILE_SIZE_MAX >> 20);

	int status = c_tokenize(&source, name, text, size);
	parser.cursor.at = source.items;
	status = status ?: c_preprocess(&tokens, &parser.cursor, &pasted);
	status = status ?: parse_file(&parser, &tokens);
	while (status && list->count > parser.first)
		signature_free(&list->items[--list->count]);
	if (!status && list->count)
		qsort(list->items, list->count, sizeof *list->items, compare_signatures);
	if (!status && !parser.has_provider)
		vec_push(&list->files_of_types, file);
	c_scope_free(&parser.scope);
	vec_each(piece, &pasted)
		free(*piece);
	vec_free(&pasted);
	vec_free(&tokens);
	vec_free(&source);
	return status;
}

void signature_list_free(signature_list *list)
{
	vec_each(signature, list)
		signature_free(signature);
	vec_free(list);
	vec_each(file, &list->files)
		free(*file);
	vec_free(&list->files);
	vec_free(&list->files_of_types);
	name_index_free(&list->names);
	type_pool_free(&list->types);
	vec_each(span, &list->spans) {
		free(span->provider);
		free(span->name);
		free(span->start_signature);
		for (int role = 0; role < ROLE_COUNT; role++)
			free(span->probes[role]);
	}
	vec_free(&list->spans);
}

const struct signature *signature_next(const signature_list *list, const char *provider,
				       const char *name, const struct signature *after)
{
	size_t low = after ? after + 1 - list->items : 0, high = after ? low : list->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (probe_names_compare(list->items[middle].probe, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < list->count && probe_names_equal(list->items[low].probe, name); low++)
		if (probe_names_equal(list->items[low].provider, provider))
			return &list->items[low];
	return NULL;
}
