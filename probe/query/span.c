#include "query/span.h"

#include "bpf/record.h"
#include "query/function_name.h"
#include "query/stem.h"

#include <string.h>

#define SYSCALL "syscall:"
#define WILDCARDS "*?["

enum { SPANS_MAX = 64 };

static const char *const syscall_prefixes[] = {
	[ROLE_START] = "sys_enter_", [ROLE_END] = "sys_exit_"
};

// The first `separator` that is outside of a signature, a glob's brackets, a template's arguments
// and an escape; or NULL.
static const char *find_separator(const char *text, const char *separator)
{
	bool is_function = function_is_meant(text + strspn(text, " \t"));

	for (int depth = 0, angles = 0; *text; text += 1 + (*text == '\\' && text[1])) {
		if (!depth && !angles && !strncmp(text, separator, strlen(separator)))
			return text;
		angles += (is_function && *text == '<' && strchr(text, '>')) -
			  (angles && *text == '>');
		depth += !!strchr("([", *text) - (depth && strchr(")]", *text));
	}
	return NULL;
}

static struct span_spec *last_span(const struct question *question)
{
	return &question->spans.items[question->spans.count - 1];
}

// Takes the text over.
static int add_span(struct question *question, char *text, enum span_use use)
{
	vec_push(&question->spans, (struct span_spec){ .text = text,
						       .use = use,
						       .part = question->part_count,
						       .first_pattern = question->patterns.count });
	question->part_count += use == USE_PART;
	if (question->spans.count > SPANS_MAX)
		return diag_error(EUSAGE, "a question takes up to %d spans; use a glob", SPANS_MAX);
	if (question->part_count > PARTS_MAX)
		return diag_error(
			EUSAGE,
			"--breakdown takes up to %d spans beside cpu; join some with a glob",
			PARTS_MAX);
	if (use == USE_CONTEXT && question->has_context)
		return diag_error(EUSAGE, "--during takes one span, which may be a glob");
	question->has_context |= use == USE_CONTEXT;
	return 0;
}

static struct pattern *keep(struct question *question, struct pattern pattern, enum span_role role)
{
	pattern.role = role;
	pattern.span_index = question->spans.count - 1;
	return vec_push(&question->patterns, pattern);
}

static int add_pattern(struct question *question, const char *text, enum span_role role)
{
	struct pattern pattern;
	int error = pattern_parse(&pattern, text);

	if (!error)
		keep(question, pattern, role);
	return error;
}

static enum span_form form_of(const struct pattern *start, const struct pattern *end)
{
	if (start->source != end->source || strcmp(start->provider, end->provider) != 0 ||
	    !probe_names_equal(start->name, end->name))
		return FORM_TWO_PROBES;
	return start->is_return == end->is_return ? FORM_ONE_PROBE
	       : end->is_return			  ? FORM_FUNCTION
						  : FORM_TWO_PROBES;
}

static int refuse_as_part(const struct span_spec *span)
{
	return diag_error(
		EUSAGE,
		"'%s' starts and ends at one probe, so it would fill every span; give --breakdown a span of two",
		span->text);
}

// Whether a call that was left without a return would otherwise seem to have more within it.
static bool needs_unwinding(const struct question *question, const struct span_spec *span)
{
	return span->use != USE_MEASURED || question->is_recorded || question->is_flow;
}

static int add_ends(struct question *question, const char *start, const char *end)
{
	struct span_spec *span = last_span(question);
	int error =
		add_pattern(question, start, ROLE_START) ?: add_pattern(question, end, ROLE_END);
	const struct pattern *ends = question->patterns.items + span->first_pattern;

	if (error)
		return error;
	span->form = form_of(&ends[0], &ends[1]);
	if (span->form == FORM_FUNCTION && needs_unwinding(question, span))
		return add_pattern(question, FUNCTION_PROVIDER ":" FUNCTION_UNWIND, ROLE_UNWIND);
	return span->form == FORM_ONE_PROBE && span->use == USE_PART ? refuse_as_part(span) : 0;
}

static int add_syscall(struct question *question, const char *name)
{
	struct span_spec *span = last_span(question);
	int error;

	if (!*name || strpbrk(name, ":("))
		return diag_error(EUSAGE,
				  "'%s' is no system call; write syscall:NAME, as in syscall:read",
				  span->text);
	span->probe_texts[0] =
		xasprintf("tracepoint:syscalls:%s%s", syscall_prefixes[ROLE_START], name);
	span->probe_texts[1] =
		xasprintf("tracepoint:syscalls:%s%s", syscall_prefixes[ROLE_END], name);
	error = add_ends(question, span->probe_texts[0], span->probe_texts[1]);
	span->form = FORM_SYSCALL;
	return error;
}

// A signature is for the entry alone.
static int add_function(struct question *question)
{
	struct span_spec *span = last_span(question);
	int length = (int)(function_signature_in(span->text, strlen(span->text)) - span->text);

	if (function_name_length(span->text, length) < (size_t)length)
		return diag_error(EUSAGE,
				  "'%s' is one probe; leave out :return for the function's span",
				  span->text);
	span->probe_texts[1] = xasprintf("%.*s" FUNCTION_RETURN, length, span->text);
	return add_ends(question, span->text, span->probe_texts[1]);
}

// Only a span that is measured needs its inner probe, and only a context its cancel probe: the next
// START drops any other.
static bool needs_role(enum span_use use, enum span_role role)
{
	return role == ROLE_INNER ? use == USE_MEASURED : role != ROLE_CANCEL || use == USE_CONTEXT;
}

static int add_declared(struct question *question, const struct span_declaration *declaration)
{
	const struct span_spec *span = last_span(question);

	if (span->use == USE_PART &&
	    probe_names_equal(declaration->probes[ROLE_START], declaration->probes[ROLE_END]))
		return refuse_as_part(span);
	if (span->use == USE_MEASURED && declaration->probes[ROLE_INNER] && question->pair_key.root)
		return diag_error(EUSAGE, "'%s' pairs by itself, within a thread; leave out --key",
				  span->text);
	for (enum span_role role = ROLE_START; role < ROLE_COUNT; role++) {
		struct pattern *pattern;

		if (!declaration->probes[role] ||
		    !(question->is_recorded || needs_role(span->use, role)))
			continue;
		pattern = keep(question,
			       (struct pattern){ .text = span->text,
						 .provider = xstrdup(declaration->provider),
						 .name = xstrdup(declaration->probes[role]),
						 .declaration = declaration },
			       role);
		// The provider file's parser has checked it.
		if (role == ROLE_START && declaration->start_signature)
			pattern->has_signature =
				!signature_parse(&pattern->signature, declaration->start_signature);
	}
	return 0;
}

static bool is_called_by_its_stem(const struct span_declaration *declaration)
{
	const char *start = declaration->probes[ROLE_START];
	int length = probe_stem_length(start, ROLE_START);
	char *stem = xstrndup(start, MAX(length, 0));
	bool is_stem = probe_names_equal(stem, declaration->name);

	free(stem);
	return is_stem;
}

// A declaration takes the place of the stem of its name, and of declarations in lists that follow.
// A glob finds only those that take a stem's place, as the others would count some spans twice.
static int add_declarations(struct question *question, const signature_list *list)
{
	size_t first = last_span(question)->first_pattern;
	size_t earlier = question->patterns.items[first].declared.count;
	int error = 0;

	vec_each(declaration, &list->spans) {
		struct pattern *ends = question->patterns.items + first;

		if (!pattern_matches_name(ends, declaration->provider, declaration->name) ||
		    (strpbrk(ends->name, WILDCARDS) && !is_called_by_its_stem(declaration)) ||
		    pattern_has_declared(ends, earlier, declaration->provider, declaration->name))
			continue;
		vec_push(&ends[0].declared, declaration);
		vec_push(&ends[1].declared, declaration);
		error = error ?: add_declared(question, declaration);
	}
	return error;
}

// Which provider the target has is not known yet, so this adds the probes of every meaning that the
// name can have.
static int add_named(struct question *question)
{
	struct span_spec *span = last_span(question);
	const char *signature = find_separator(span->text, "(");
	const signature_list *builtins;
	struct pattern *ends;
	size_t index = 0;
	int error;

	// A signature is for START alone.
	span->probe_texts[1] = xstrndup(span->text, signature ? (size_t)(signature - span->text)
							      : strlen(span->text));
	error = add_pattern(question, span->text, ROLE_START)
			?: add_pattern(question, span->probe_texts[1], ROLE_END);
	if (error)
		return error;
	ends = question->patterns.items + span->first_pattern;
	ends[0].matches_stem = ends[1].matches_stem = true;
	if (signature || ends->source != SOURCE_USDT)
		return 0;
	error = add_declarations(question, question->signatures);
	while (!error && (builtins = signature_next_builtins_with_spans(&index)))
		error = add_declarations(question, builtins);
	return error;
}

static int add_one(struct question *question, const char *start, const char *end, enum span_use use)
{
	struct span_spec *span;
	const char *dots;
	int error;

	start += strspn(start, " \t");
	while (end > start && strchr(" \t", end[-1]))
		end--;
	if (use == USE_PART && end - start == 3 && !strncmp(start, "cpu", 3)) {
		question->has_cpu_parts = true;
		return 0;
	}
	if ((error = add_span(question, xstrndup(start, end - start), use)))
		return error;
	span = last_span(question);
	if (!*span->text)
		return diag_error(EUSAGE,
				  "a span's name is missing; write SPAN,SPAN with no empty one");
	if (!strncmp(span->text, SYSCALL, strlen(SYSCALL)))
		return add_syscall(question, span->text + strlen(SYSCALL));
	if (!(dots = find_separator(span->text, "..")))
		return function_is_meant(span->text) ? add_function(question) : add_named(question);
	span->probe_texts[0] = xstrndup(span->text, dots - span->text);
	return add_ends(question, span->probe_texts[0], dots + strlen(".."));
}

int spans_add(struct question *question, const char *list, enum span_use use)
{
	for (const char *end;; list = end + 1) {
		int error;

		end = find_separator(list, ",") ?: list + strlen(list);
		if ((error = add_one(question, list, end, use)) || !*end)
			return error;
	}
}

int spans_add_two_probes(struct question *question, const char *start, const char *end)
{
	return add_span(question, xasprintf("%s..%s", start, end), USE_MEASURED)
		       ?: add_ends(question, start, end);
}

void spans_free(struct question *question)
{
	vec_each(span, &question->spans) {
		free(span->text);
		free(span->probe_texts[0]);
		free(span->probe_texts[1]);
	}
	vec_free(&question->spans);
}

static bool has_wildcards(const struct question *question, const struct span_spec *span)
{
	const struct pattern *ends = question->patterns.items + span->first_pattern;

	return strpbrk(ends[0].name, WILDCARDS) || strpbrk(ends[1].name, WILDCARDS);
}

bool spans_have_many_names(const struct question *question)
{
	size_t count = 0;

	vec_each(span, &question->spans)
		if (span->use == USE_MEASURED)
			count += 1 + has_wildcards(question, span);
	return count > 1;
}

bool spans_can_nest(const struct question *question)
{
	size_t count = 0;

	vec_each(span, &question->spans)
		if (span->use == USE_MEASURED)
			count +=
				1 + (span->form == FORM_FUNCTION ||
				     (span->form != FORM_SYSCALL && has_wildcards(question, span)));
	return count > 1;
}

bool span_has_one_probe(const struct question *question, const struct pattern *pattern)
{
	const struct span_declaration *declaration = pattern->declaration;

	return declaration ? probe_names_equal(declaration->probes[ROLE_START],
					       declaration->probes[ROLE_END])
			   : question->spans.items[pattern->span_index].form == FORM_ONE_PROBE;
}

bool span_is_single(const struct question *question, const struct pattern *pattern)
{
	return span_has_one_probe(question, pattern) ||
	       question->spans.items[pattern->span_index].form == FORM_SYSCALL ||
	       (pattern->declaration && pattern->declaration->is_single);
}

// With a "-" for each "__", as DTrace shows names, and without quotes.
static char *with_dashes(const char *name, size_t length)
{
	char *text = xcalloc(length + 1, 1), *out = text;

	for (const char *at = name; at < name + length; at++) {
		bool is_dash = at + 1 < name + length && !strncmp(at, "__", 2);

		at += is_dash;
		if (*at != '"')
			*out++ = (char)(is_dash ? '-' : *at);
	}
	return text;
}

static char *plain_name(const char *text)
{
	return xstrndup(text, function_is_meant(text)
				      ? (size_t)(function_signature_in(text, strlen(text)) - text)
				      : strcspn(text, "("));
}

char *span_name_at(const struct question *question, const struct pattern *pattern,
		   const char *provider, const char *name)
{
	const struct span_spec *span = &question->spans.items[pattern->span_index];
	const struct pattern *ends = question->patterns.items + span->first_pattern;
	char *start, *end, *both;
	int length;

	if (pattern->declaration)
		return with_dashes(pattern->declaration->name, strlen(pattern->declaration->name));
	if (span->form == FORM_SYSCALL)
		return xasprintf(SYSCALL "%s", name + strlen(syscall_prefixes[pattern->role]));
	if (span->form == FORM_FUNCTION)
		return xasprintf(FUNCTION_PROVIDER ":%.*s",
				 (int)function_name_length(name, strlen(name)), name);
	if (span->form != FORM_NAME && !has_wildcards(question, span)) {
		start = plain_name(ends[0].text);
		end = plain_name(ends[1].text);
		both = xasprintf("%s..%s", start, end);
		free(start);
		free(end);
		return both;
	}
	length = probe_stem_length(name, pattern->role);
	return length ? with_dashes(name, length < 0 ? strlen(name) : (size_t)length)
		      : xstrdup(provider);
}

char *span_stem_at(const struct question *question, const struct pattern *pattern,
		   const char *provider, const char *name)
{
	const struct span_spec *span = &question->spans.items[pattern->span_index];
	char *own, *stem;

	if (pattern->declaration)
		return xasprintf("declared %s:%s %s", pattern->declaration->provider,
				 pattern->declaration->name,
				 pattern->declaration->probes[ROLE_START]);
	if (span->form == FORM_ONE_PROBE)
		return xasprintf("again %s:%s", provider, name);
	if (span->form == FORM_TWO_PROBES) {
		own = stem_of(question->patterns.items + span->first_pattern,
			      pattern->role == ROLE_END, provider, name);
		stem = xasprintf("%s %s", span->text, own);
	} else {
		own = span_name_at(question, pattern, provider, name);
		stem = xasprintf("named %s:%s", provider, own);
	}
	free(own);
	return stem;
}
