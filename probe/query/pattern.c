#include "query/pattern.h"

#include "common/text.h"
#include "query/function_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define GLOB_BYTES "*?[\\"
#define TRACEPOINT "tracepoint"
#define SPACES " \t\r\n"

enum { PARTS_MAX = 4, COMPARED_LENGTH_MAX = 128 };

// Behind the "[...]" or the escape of a glob that begins at `at`, or else behind that one byte.
static const char *skip_element(const char *at)
{
	if (*at == '\\' && at[1])
		return at + 2;
	if (*at != '[')
		return at + 1;

	const char *inside = at + 1 + (at[1] == '!' || at[1] == '^');
	for (const char *end = inside; *end; end++) {
		if (*end == ']' && end > inside)
			return end + 1;
		if (!strncmp(end, "[:", 2))
			end = strchr(end, ']') ?: end;
	}
	return at + 1;
}

// Consumes what follows a backslash, and returns the byte that it stands for.
static char read_escape(const char **at)
{
	char letter = *(*at)++;

	if (letter == 'x' && isxdigit((unsigned char)(*at)[0]) &&
	    isxdigit((unsigned char)(*at)[1])) {
		char digits[] = { (*at)[0], (*at)[1], '\0' };

		*at += 2;
		return (char)strtoul(digits, NULL, 16);
	}
	return (char)(letter == 'n' ? '\n' : letter == 't' ? '\t' : letter == 'r' ? '\r' : letter);
}

// Only the escapes that fnmatch needs are left.
static char *glob_from(const char *at, const char *end)
{
	if (at == end)
		return xstrdup("*");

	char *glob = xcalloc(end - at + 1, 1), *out = glob;
	while (at < end) {
		const char *next = skip_element(at);

		if (*at == '\\' && next > at + 1) {
			at++;

			char byte = read_escape(&at);
			if (strchr(GLOB_BYTES, byte))
				*out++ = '\\';
			*out++ = byte;
		} else {
			out = mempcpy(out, at, next - at);
			at = next;
		}
	}
	return glob;
}

// Whether exactly two colons begin at `at`, with text on either side, as in a C++ name.
static bool is_scope_operator(const char *text, const char *at)
{
	return at > text && at[-1] != ':' && !strncmp(at, "::", 2) && at[2] && at[2] != ':';
}

struct parts {
	const char *starts[PARTS_MAX], *ends[PARTS_MAX];
	size_t count; // more than PARTS_MAX if some were left out
};

static struct parts split_at_colons(const char *text, bool keeps_scopes)
{
	struct parts parts = { .starts = { text }, .count = 1 };
	const char *at = text;

	for (; *at; at = skip_element(at)) {
		if (keeps_scopes && is_scope_operator(text, at)) {
			at++;
		} else if (*at == ':') {
			parts.ends[parts.count - 1] = at;
			if (parts.count++ == PARTS_MAX)
				return parts;
			parts.starts[parts.count - 1] = at + 1;
		}
	}
	parts.ends[parts.count - 1] = at;
	return parts;
}

static int parse_names(struct pattern *pattern, const char *text)
{
	struct parts parts = split_at_colons(text, false);
	// DTrace writes provider:module:function:name, mostly with the middle left empty.
	bool is_dtrace =
		parts.count > 2 && parts.count <= PARTS_MAX &&
		parts.ends[parts.count - 2] - parts.starts[1] == (ptrdiff_t)parts.count - 3;
	bool is_tracepoint = !strncmp(text, TRACEPOINT ":", strlen(TRACEPOINT ":"));

	if (!*text)
		return diag_error(EUSAGE, "'%s' names no probe; write [provider:]name",
				  pattern->text);
	pattern->source = is_tracepoint ? SOURCE_TRACEPOINT : SOURCE_USDT;
	if (is_tracepoint && parts.count != 3)
		return diag_error(
			EUSAGE,
			"'%s' is no tracepoint; write tracepoint:GROUP:NAME, or [t]racepoint:NAME for a USDT provider of that name",
			text);
	if (!is_tracepoint && !is_dtrace) {
		parts = split_at_colons(text, true);
		if (parts.count > 2)
			return diag_error(
				EUSAGE,
				"'%s' has too many parts; write [provider:]name, and name a file with -b",
				text);
	}

	size_t provider = is_tracepoint, name = parts.count - 1;
	pattern->provider =
		name ? glob_from(parts.starts[provider], parts.ends[provider]) : xstrdup("*");
	pattern->name = glob_from(parts.starts[name], parts.ends[name]);
	if (!is_tracepoint && parts.count == 3)
		pattern->whole_name = glob_from(text, parts.ends[name]);
	return 0;
}

static size_t trimmed_length(const char *text, size_t length)
{
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return length;
}

// `list` may write a comment behind the signature.
static int parse_signature(struct pattern *pattern, const char *open)
{
	size_t length = trimmed_length(open, strcspn(open, "#"));
	struct diag_message reason;

	if (open[length - 1] != ')')
		return diag_error(
			EUSAGE,
			"'%s': the signature must end with ')'; quote it whole for the shell",
			pattern->text);

	char *declarations = xstrndup(open + 1, length - 2);
	if (pattern->source == SOURCE_TRACEPOINT) {
		pattern->tracepoint_fields = declarations;
		return 0;
	}
	pattern->has_signature =
		!diag_captured(&reason, signature_parse(&pattern->signature, declarations));
	free(declarations);
	return pattern->has_signature ? 0
				      : diag_error(EUSAGE, "in the signature of '%.200s': %s",
						   pattern->text, reason.text);
}

// A function's name may have colons, parentheses and number signs of its own.
static int parse_function(struct pattern *pattern, const char *name)
{
	size_t length = trimmed_length(name, (strstr(name, " #") ?: strchr(name, '\0')) - name);
	const char *open = function_signature_in(name, length);
	size_t whole = trimmed_length(name, open - name), own = function_name_length(name, whole);

	pattern->source = SOURCE_FUNCTION;
	pattern->provider = xstrdup(FUNCTION_PROVIDER);
	pattern->name = xstrndup(name, own);
	pattern->is_return = own < whole;
	if (!own || split_at_colons(pattern->name, true).count > 1)
		return diag_error(
			EUSAGE,
			"'%s' is no function probe; write func:NAME or func:NAME:return, and name a file with -b",
			pattern->text);
	if (open == name + length)
		return 0;
	return parse_signature(pattern, open)
		       ?: pattern->is_return && pattern->signature.count > 1
			  ? diag_error(EUSAGE, "'%s': a return has one value, as in :return(int)",
				       pattern->text)
			  : 0;
}

static int parse_probe(struct pattern *pattern, const char *start)
{
	const char *open = start;

	while (*open && *open != '(')
		open += *open == '\\' && open[1] ? 2 : 1;

	char *names = xstrndup(start, trimmed_length(start, open - start));
	int status = parse_names(pattern, names);

	free(names);
	return status || !*open ? status : parse_signature(pattern, open);
}

int pattern_parse(struct pattern *pattern, const char *text)
{
	const char *start = text + strspn(text, SPACES);
	int status;

	*pattern = (struct pattern){ .text = text };
	status = function_is_meant(start)
			 ? parse_function(pattern, start + strlen(FUNCTION_PROVIDER ":"))
			 : parse_probe(pattern, start);
	if (status)
		pattern_free(pattern);
	return status;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->provider);
	free(pattern->name);
	free(pattern->whole_name);
	free(pattern->tracepoint_fields);
	signature_free(&pattern->signature);
	vec_free(&pattern->declared);
	*pattern = (struct pattern){ 0 };
}

static char *spell_part(char *out, const char *part)
{
	// An empty part would match every name.
	if (!*part)
		return stpcpy(out, "\"\"");
	for (const char *at = part; *at;) {
		size_t plain = strcspn(at, GLOB_BYTES "(): ");

		if (plain) {
			out = text_escape(out, at, plain, ESCAPE_BARE);
			at += plain;
		} else if (is_scope_operator(part, at)) {
			out = stpcpy(out, "::");
			at += 2;
		} else if (*at == ' ') {
			out = stpcpy(out, at == part || !at[1] ? "\\x20" : " ");
			at++;
		} else {
			*out++ = '\\';
			*out++ = *at++;
		}
	}
	return out;
}

static bool starts_with_part(const char *text, const char *part)
{
	return !strncmp(text, part, strlen(part)) && strchr(":", text[strlen(part)]);
}

char *pattern_spell(const char *provider, const char *name, enum source_kind source)
{
	char *text =
		xcalloc(TEXT_ESCAPED_MAX(sizeof TRACEPOINT + strlen(provider) + strlen(name)), 1);
	char *out = text;

	if (source == SOURCE_FUNCTION) {
		*text_escape(stpcpy(out, FUNCTION_PROVIDER ":"), name, strlen(name), ESCAPE_BARE) =
			'\0';
		return text;
	}
	// A USDT probe must look neither like an option nor like a probe of another source.
	if (source == SOURCE_TRACEPOINT) {
		out = stpcpy(out, TRACEPOINT ":");
	} else if (*provider == '-') {
		*out++ = '\\';
	} else if (starts_with_part(provider, TRACEPOINT) ||
		   starts_with_part(provider, FUNCTION_PROVIDER)) {
		out = mempcpy(out, (char[]){ '[', *provider++, ']' }, 3);
	}
	out = spell_part(out, provider);
	*out++ = ':';
	*spell_part(out, name) = '\0';
	return text;
}

// Reads a name as if each "-" were "__", and as if it had no quotes: a probe macro that is given a
// string literal leaves them in the note.
struct name_reader {
	const char *at;
	bool is_halfway;
};

static unsigned char next_byte(struct name_reader *reader)
{
	while (*reader->at == '"')
		reader->at++;
	if (*reader->at != '-')
		return *reader->at++;
	reader->at += reader->is_halfway;
	reader->is_halfway = !reader->is_halfway;
	return '_';
}

int probe_names_compare(const char *left, const char *right)
{
	for (; *left && *left == *right; right++)
		left++;

	struct name_reader a = { left, false }, b = { right, false };
	for (;;) {
		int from_left = next_byte(&a), from_right = next_byte(&b);

		if (from_left != from_right || !from_left)
			return from_left - from_right;
	}
}

bool probe_names_equal(const char *left, const char *right)
{
	return !probe_names_compare(left, right);
}

// A copy with `to` for each `from`; in a glob, only outside brackets.
static char *respell(const char *text, bool is_glob, const char *from, const char *to)
{
	char *copy = xcalloc(2 * strlen(text) + 1, 1), *out = copy;

	for (const char *next; *text; text = next)
		if (!strncmp(text, from, strlen(from))) {
			next = text + strlen(from);
			out = stpcpy(out, to);
		} else {
			next = is_glob ? skip_element(text) : text + 1;
			out = mempcpy(out, text, next - text);
		}
	return copy;
}

static bool matches_respelled(const char *glob, const char *name, const char *from, const char *to)
{
	char *new_glob = respell(glob, true, from, to), *new_name = respell(name, false, from, to);
	bool matches = !fnmatch(new_glob, new_name, 0);

	free(new_glob);
	free(new_name);
	return matches;
}

// Both spellings are tried, so that gc_* and gc?start each match gc__start.
static bool glob_matches(const char *glob, const char *name)
{
	if (!strcmp(glob, "*"))
		return true;
	if (!strpbrk(glob, GLOB_BYTES))
		return probe_names_equal(glob, name);
	if (matches_respelled(glob, name, "-", "__") || matches_respelled(glob, name, "__", "-"))
		return true;
	if (!strchr(name, '"'))
		return false;

	char *bare_glob = respell(glob, true, "\"", ""),
	     *bare_name = respell(name, false, "\"", "");
	bool matches = glob_matches(bare_glob, bare_name);
	free(bare_glob);
	free(bare_name);
	return matches;
}

int probe_stem_length(const char *name, enum span_role role)
{
	static const char *const starts[] = { "start", "begin", "entry", "enter", NULL };
	static const char *const ends[] = { "done", "end", "return", "exit", NULL };
	size_t end = strlen(name), length;

	while (end && name[end - 1] == '"')
		end--;
	for (length = end; length && !strchr("-_\"", name[length - 1]);)
		length--;
	for (const char *const *word = role == ROLE_START ? starts : ends; *word; word++) {
		if (strlen(*word) != end - length ||
		    strncmp(name + length, *word, end - length) != 0)
			continue;
		while (length && strchr("-_", name[length - 1]))
			length--;
		return (int)length;
	}
	return -ENOENT;
}

bool pattern_matches_name(const struct pattern *pattern, const char *provider, const char *name)
{
	return (glob_matches(pattern->provider, provider) && glob_matches(pattern->name, name)) ||
	       (pattern->whole_name && glob_matches(pattern->whole_name, name));
}

bool pattern_has_declared(const struct pattern *pattern, size_t count, const char *provider,
			  const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (probe_names_equal(pattern->declared.items[i]->provider, provider) &&
		    probe_names_equal(pattern->declared.items[i]->name, name))
			return true;
	return false;
}

static bool stem_matches(const struct pattern *pattern, const char *provider, const char *name)
{
	int length = probe_stem_length(name, pattern->role);
	char *stem;
	bool matches;

	if (length < 0)
		return false;
	stem = xstrndup(name, length);
	// A probe that is just called start has the provider's name for a stem.
	matches = pattern_matches_name(pattern, provider, length ? stem : provider) &&
		  !pattern_has_declared(pattern, pattern->declared.count, provider, stem);
	free(stem);
	return matches;
}

static bool function_matches(const struct pattern *pattern, const char *name)
{
	char *own = xstrndup(name, function_name_length(name, strlen(name)));
	bool matches = pattern->is_return == !!name[strlen(own)] &&
		       function_name_matches(pattern->name, own);

	free(own);
	return matches;
}

bool pattern_matches(const struct pattern *pattern, const char *provider, const char *name)
{
	if (pattern->source == SOURCE_FUNCTION)
		return function_matches(pattern, name);
	return (pattern->matches_stem ? stem_matches : pattern_matches_name)(pattern, provider,
									     name);
}

// In lower case, without stars, and with one "-" for each run of hyphens and underscores.
static size_t simplify(const char *name, char simple[COMPARED_LENGTH_MAX + 1])
{
	size_t length = 0;

	for (; *name && length < COMPARED_LENGTH_MAX; name++) {
		char byte = *name == '_' ? '-' : tolower((unsigned char)*name);

		if (byte != '*' && byte != '"' &&
		    (byte != '-' || !length || simple[length - 1] != '-'))
			simple[length++] = byte;
	}
	simple[length] = '\0';
	return length;
}

size_t pattern_distance(const struct pattern *pattern, const char *name)
{
	char typed[COMPARED_LENGTH_MAX + 1], real[COMPARED_LENGTH_MAX + 1];
	size_t typed_length = simplify(pattern->name, typed), real_length = simplify(name, real);
	size_t edits[COMPARED_LENGTH_MAX + 1];

	if (probe_names_equal(pattern->name, name))
		return 0;
	for (size_t j = 0; j <= real_length; j++)
		edits[j] = j;
	for (size_t i = 0; i < typed_length; i++) {
		size_t diagonal = edits[0]++;

		for (size_t j = 1; j <= real_length; j++) {
			size_t replaced = diagonal + (typed[i] != real[j - 1]);

			diagonal = edits[j];
			edits[j] = MIN(replaced, MIN(edits[j], edits[j - 1]) + 1);
		}
	}
	// Part of a name, such as "checkpoint", is as near as a slip of two keys.
	bool is_part = typed_length > 1 && strstr(real, typed);
	return MAX(is_part ? MIN(edits[real_length], 2) : edits[real_length], 1);
}
