// As much of the C preprocessor as provider files use. It opens no file, so #include does nothing.
#include "common/hash.h"
#include "query/c_constant.h"

enum { NESTING_MAX = 64, MACRO_PARAMETERS_MAX = 32, WORK_MAX = 4 << 20, PASTED_LENGTH_MAX = 256 };

static const char predefined[] = "#define __linux__ 1\n#define __unix__ 1\n#define __STDC__ 1\n"
				 "#define __LP64__ 1\n#define _LP64 1\n"
#ifdef __aarch64__
				 "#define __aarch64__ 1\n";
#else
				 "#define __x86_64__ 1\n";
#endif

struct token_range {
	const struct c_token *start, *end;
};

struct macro {
	struct token_range parameters, body; // parameters.start is NULL if it takes none
	bool is_defined, is_active, is_variadic;
	UT_hash_handle hh;
};

struct condition {
	const struct c_token *start;
	bool is_live, was_taken;
};

struct preprocessor {
	struct c_cursor *cursor; // stands on the source token that is being worked on
	struct macro *macros;
	VEC(struct condition) conditions;
	c_text_list *pasted;
	size_t work; // in tokens handled, as a few macros can expand to billions
	int depth;
	uint8_t packing;
	VEC(uint8_t) pushed_packings;
};

static struct macro *find_entry(const struct preprocessor *state, const struct c_token *name)
{
	struct macro *macro = NULL;

	if (name->kind == C_WORD)
		HASH_FIND(hh, state->macros, name->text, name->length, macro);
	return macro;
}

static struct macro *find_macro(const struct preprocessor *state, const struct c_token *name)
{
	struct macro *macro = find_entry(state, name);

	return macro && macro->is_defined ? macro : NULL;
}

static int charge(struct preprocessor *state, size_t count)
{
	state->work += count;
	if (state->work > WORK_MAX)
		return c_error(state->cursor, "the macros expand to more than %d tokens", WORK_MAX);
	return 0;
}

static int emit(struct preprocessor *state, c_token_list *output, struct c_token token)
{
	token.line = state->cursor->at->line;
	token.packing = state->packing;
	vec_push(output, token);
	return charge(state, 1);
}

static int paste(struct preprocessor *state, struct c_token *left, const struct c_token *right)
{
	if (left->length + right->length > PASTED_LENGTH_MAX)
		return c_error(state->cursor, "## makes a name of more than %d bytes",
			       PASTED_LENGTH_MAX);

	char *text = xcalloc(left->length + right->length + 1, 1);
	memcpy(mempcpy(text, left->text, left->length), right->text, right->length);
	vec_push(state->pasted, text);
	left->text = text;
	left->is_final = false;
	left->length += right->length;
	return charge(state, left->length);
}

static size_t parameter_count(const struct macro *macro)
{
	return MAX((macro->parameters.end - macro->parameters.start + 1) / 2, 1);
}

// `call` starts at the opening parenthesis, and is moved behind the closing one.
static int collect_arguments(struct preprocessor *state, const struct macro *macro,
			     struct token_range *call,
			     struct token_range arguments[MACRO_PARAMETERS_MAX])
{
	size_t most = parameter_count(macro), least = most - macro->is_variadic;
	size_t count = 0, depth = 0;
	const struct c_token *start = call->start + 1;

	for (const struct c_token *at = start; at < call->end && count < most; at++) {
		bool closes = c_token_is(at, ")");

		if (!depth && (closes || (c_token_is(at, ",") && count < least))) {
			arguments[count++] = (struct token_range){ start, at };
			start = at + 1;
		}
		if (!depth && closes) {
			if (count < least)
				break;
			size_t length = start - call->start;

			call->start = start;
			return charge(state, length);
		}
		depth += c_token_is(at, "(") - closes;
	}
	return c_error(state->cursor, "the macro '%.*s' needs %zu argument%s and a ')'",
		       (int)macro->hh.keylen, (const char *)macro->hh.key, least,
		       least == 1 ? "" : "s");
}

// The argument that a token of the macro's body stands for, or NULL.
static const struct token_range *argument_for(const struct macro *macro,
					      const struct token_range *arguments,
					      const struct c_token *token)
{
	for (const struct c_token *name = macro->parameters.start;
	     name && name < macro->parameters.end; name += 2)
		if (c_token_is(name, "...")
			    ? c_token_is(token, "__VA_ARGS__")
			    : name->length == token->length &&
				      !memcmp(name->text, token->text, token->length))
			return &arguments[(name - macro->parameters.start) / 2];
	return NULL;
}

static int expand(struct preprocessor *state, struct token_range input, c_token_list *output);

static int expand_nested(struct preprocessor *state, struct token_range input, c_token_list *output)
{
	if (state->depth == NESTING_MAX)
		return c_error(state->cursor, "macros are nested more than %d deep", NESTING_MAX);
	state->depth++;

	int status = expand(state, input, output);
	state->depth--;
	return status;
}

// With `pastes`, the first token is joined to the last of the output.
static int append(struct preprocessor *state, struct token_range part, bool pastes,
		  c_token_list *output)
{
	for (; part.start != part.end; part.start++, pastes = false)
		if (pastes && output->count
			    ? paste(state, &output->items[output->count - 1], part.start)
			    : emit(state, output, *part.start))
			return -EUSAGE;
	return 0;
}

// The ')' for the '(' at the start of the range, or else its end.
static const struct c_token *closing_parenthesis(struct token_range range)
{
	for (size_t depth = 0; range.start < range.end; range.start++)
		if (!(depth += c_token_is(range.start, "(") - c_token_is(range.start, ")")))
			break;
	return range.start;
}

static int substitute(struct preprocessor *state, const struct macro *macro,
		      const struct token_range *arguments, c_token_list *output)
{
	const struct token_range *rest =
		macro->is_variadic ? &arguments[parameter_count(macro) - 1] : NULL;
	const struct c_token *option_end = NULL;
	bool pastes = false, left_exists = false;

	for (const struct c_token *at = macro->body.start; at < macro->body.end; at++) {
		const struct token_range *argument = argument_for(macro, arguments, at);
		struct token_range part = argument ? *argument : (struct token_range){ at, at + 1 };
		bool follows_paste = at > macro->body.start && c_token_is(at - 1, "##");

		if (charge(state, 1))
			return -EUSAGE;
		if (at == option_end)
			continue;
		if (c_token_is(at, "##")) {
			pastes = left_exists;
			continue;
		}
		if (rest && c_token_is(at, "__VA_OPT__") && c_token_is(at + 1, "(")) {
			option_end = closing_parenthesis(
				(struct token_range){ at + 1, macro->body.end });
			if (charge(state, option_end - at))
				return -EUSAGE;
			at = rest->start == rest->end ? option_end : at + 1;
			continue;
		}
		// In ", ## __VA_ARGS__" nothing is joined, but the comma goes if there is no
		// argument.
		if (pastes && rest && argument == rest && output->count &&
		    c_token_is(&output->items[output->count - 1], ",")) {
			output->count -= part.start == part.end;
			pastes = false;
		}
		left_exists = pastes || part.start != part.end;
		// An argument's own macros are replaced first, unless it stands beside a ##.
		if (argument && !follows_paste && !c_token_is(at + 1, "##")
			    ? expand_nested(state, part, output)
			    : append(state, part, pastes, output))
			return -EUSAGE;
		pastes = false;
	}
	return 0;
}

static int expand_call(struct preprocessor *state, struct macro *macro, struct token_range *rest,
		       c_token_list *output)
{
	struct token_range arguments[MACRO_PARAMETERS_MAX] = { 0 };
	c_token_list replaced = { 0 };

	if (macro->parameters.start && collect_arguments(state, macro, rest, arguments))
		return -EUSAGE;

	int status = substitute(state, macro, arguments, &replaced);
	if (!status && replaced.count) {
		macro->is_active = true;
		status = expand_nested(
			state,
			(struct token_range){ replaced.items, replaced.items + replaced.count },
			output);
		macro->is_active = false;
	}
	vec_free(&replaced);
	return status;
}

// Each token is put out first, and taken back if it turns out to be a call. That way a name at the
// end of one macro finds its arguments behind that macro's call.
static int expand(struct preprocessor *state, struct token_range input, c_token_list *output)
{
	while (input.start != input.end) {
		size_t before = output->count;

		if (!state->depth)
			state->cursor->at = input.start;
		if (emit(state, output, *input.start++))
			return -EUSAGE;
		while (output->count > before) {
			struct c_token *last = &output->items[output->count - 1];
			struct macro *macro = find_macro(state, last);

			last->is_final |= macro && macro->is_active;
			if (!macro || last->is_final ||
			    (macro->parameters.start &&
			     (input.start == input.end || !c_token_is(input.start, "("))))
				break;
			before = --output->count;
			if (expand_call(state, macro, &input, output))
				return -EUSAGE;
		}
	}
	return 0;
}

static int define(struct preprocessor *state, struct token_range line)
{
	const struct c_token *name = line.start++;
	struct token_range parameters = { 0 };

	if (name == line.end || name->kind != C_WORD)
		return c_error(state->cursor, "#define needs a name");
	if (line.start < line.end && c_token_is(line.start, "(") && !line.start->follows_space) {
		parameters.start = parameters.end = line.start + 1;
		while (parameters.end < line.end && !c_token_is(parameters.end, ")"))
			parameters.end++;
		if (parameters.end == line.end ||
		    parameters.end - parameters.start >= 2 * MACRO_PARAMETERS_MAX)
			return c_error(state->cursor, "expected at most %d parameters and a ')'",
				       MACRO_PARAMETERS_MAX);
		line.start = parameters.end + 1;
	}

	struct macro *macro = find_entry(state, name);
	if (!macro) {
		macro = xcalloc(1, sizeof *macro);
		HASH_ADD_KEYPTR(hh, state->macros, name->text, name->length, macro);
	}
	macro->is_variadic =
		parameters.start != parameters.end && c_token_is(parameters.end - 1, "...");
	// In "rest..." the name stands for the remaining arguments.
	if (macro->is_variadic && parameters.end[-2].kind == C_WORD)
		parameters.end--;
	macro->parameters = parameters;
	macro->body = line;
	macro->is_defined = true;
	return 0;
}

static int evaluate(struct preprocessor *state, struct token_range line, bool *is_true)
{
	const struct c_token *directive = state->cursor->at;
	struct c_cursor cursor = *state->cursor;
	c_token_list tested = { 0 }, expanded = { 0 };

	for (const struct c_token *at = line.start; at < line.end; at++) {
		struct c_token *token = vec_push(&tested, *at);

		if (!c_token_is(at, "defined") || at + 1 == line.end)
			continue;

		bool is_enclosed = c_token_is(at + 1, "(") && line.end - at > 3;
		token->text = find_macro(state, at + 1 + is_enclosed) ? "1" : "0";
		token->length = 1;
		token->kind = C_NUMBER;
		at += is_enclosed ? 3 : 1;
	}
	vec_push(&tested, (struct c_token){ .text = "", .line = directive->line });

	int status =
		expand(state, (struct token_range){ tested.items, tested.items + tested.count },
		       &expanded);
	state->cursor->at = directive;
	cursor.at = expanded.items;
	status = status ?: c_evaluate_condition(&cursor, is_true);
	vec_free(&tested);
	vec_free(&expanded);
	return status;
}

static bool is_live(const struct preprocessor *state)
{
	return !state->conditions.count ||
	       state->conditions.items[state->conditions.count - 1].is_live;
}

static int obey_condition(struct preprocessor *state, const struct c_token *name,
			  struct token_range rest)
{
	bool is_true = true;

	if (*name->text == 'i') {
		struct condition opened = { .start = name, .was_taken = !is_live(state) };

		vec_push(&state->conditions, opened);
	}
	if (!state->conditions.count)
		return c_error(state->cursor, "this #%.*s has no #if", C_TOKEN_TEXT(name));
	if (c_token_is(name, "endif")) {
		state->conditions.count--;
		return 0;
	}

	struct condition *condition = &state->conditions.items[state->conditions.count - 1];
	if (condition->was_taken)
		is_true = false;
	else if (c_token_is(name, "ifdef") || c_token_is(name, "ifndef"))
		is_true = (rest.start < rest.end && find_macro(state, rest.start)) ==
			  c_token_is(name, "ifdef");
	else if (!c_token_is(name, "else") && evaluate(state, rest, &is_true))
		return -EUSAGE;
	condition->is_live = is_true;
	condition->was_taken |= is_true;
	return 0;
}

// pack(N), pack(), pack(push), pack(push, N) and pack(pop). As in gcc, macros are not replaced.
static int obey_pack(struct preprocessor *state, struct token_range rest)
{
	if (rest.end - rest.start == 2)
		state->packing = 0;
	for (const struct c_token *at = rest.start; at < rest.end; at++) {
		unsigned long number = at->kind == C_NUMBER ? c_number_of(at) : UINT8_MAX;

		if (c_token_is(at, "push"))
			vec_push(&state->pushed_packings, state->packing);
		else if (c_token_is(at, "pop") && state->pushed_packings.count)
			state->packing =
				state->pushed_packings.items[--state->pushed_packings.count];
		else if (number <= 16 && powerof2(number))
			state->packing = number;
		else if (at->kind != C_PUNCTUATOR && !c_token_is(at, "pop"))
			return c_error(state->cursor,
				       "#pragma pack takes push, pop, 1, 2, 4, 8 or 16, not '%.*s'",
				       C_TOKEN_TEXT(at));
	}
	return 0;
}

static int obey_pragma(struct preprocessor *state, struct token_range rest, c_token_list *output)
{
	if (rest.start != rest.end && c_token_is(rest.start, "pack"))
		return obey_pack(state, (struct token_range){ rest.start + 1, rest.end });
	if (rest.start == rest.end || !c_token_is(rest.start, "usdtprobe"))
		return 0;
	vec_push(output, *rest.start)->kind = C_PRAGMA;
	for (const struct c_token *token = rest.start + 1; token < rest.end; token++)
		vec_push(output, *token);
	vec_push(output, *rest.start)->kind = C_PRAGMA_END;
	return 0;
}

static int obey(struct preprocessor *state, struct token_range line, c_token_list *output)
{
	static const char *const conditions[] = {
		"if", "ifdef", "ifndef", "elif", "else", "endif"
	};
	const struct c_token *name = line.start;
	struct token_range rest = { line.start + 1, line.end };

	for (size_t i = 0; i < LENGTH(conditions); i++)
		if (c_token_is(name, conditions[i]))
			return obey_condition(state, name, rest);
	if (!is_live(state))
		return 0;
	if (c_token_is(name, "define"))
		return define(state, rest);
	if (c_token_is(name, "pragma"))
		return obey_pragma(state, rest, output);

	struct macro *macro = rest.start < rest.end ? find_macro(state, rest.start) : NULL;
	if (macro && c_token_is(name, "undef"))
		macro->is_defined = false;
	return 0;
}

static bool starts_directive(const struct c_token *token)
{
	return token->starts_line && c_token_is(token, "#");
}

static int run(struct preprocessor *state, const struct c_token *at, c_token_list *output)
{
	for (const struct c_token *end; at->kind != C_END; at = end) {
		bool is_directive = starts_directive(at);

		end = at + 1;
		while (end->kind != C_END &&
		       !(is_directive ? end->starts_line : starts_directive(end)))
			end++;
		state->cursor->at = at;
		if (is_directive ? at + 1 < end &&
					   obey(state, (struct token_range){ at + 1, end }, output)
				 : is_live(state) &&
					   expand(state, (struct token_range){ at, end }, output))
			return -EUSAGE;
	}
	state->cursor->at = at;
	if (!state->conditions.count)
		return 0;
	state->cursor->at = state->conditions.items[state->conditions.count - 1].start;
	return c_error(state->cursor, "this #if has no #endif");
}

int c_preprocess(c_token_list *output, struct c_cursor *input, c_text_list *pasted)
{
	struct preprocessor state = { .cursor = input, .pasted = pasted };
	const struct c_token *source = input->at;
	c_token_list own = { 0 };
	int status = c_tokenize(&own, NULL, predefined, sizeof predefined - 1);

	status = status ?: run(&state, own.items, output);
	status = status ?: run(&state, source, output);
	vec_push(output, *input->at);
	input->at = output->items;
	HASH_FREE_ALL(state.macros, free);
	vec_free(&state.conditions);
	vec_free(&state.pushed_packings);
	vec_free(&own);
	return status;
}
