#include "query/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define GLOB_BYTES "*?[\\"
#define SPACES " \t\r\n"

enum { PARTS_MAX = 4, COMPARED_LENGTH_MAX = 128 };

// Behind the "[...]" of a glob that begins at `at`, or else behind that one byte.
static const char *skip_element(const char *at)
{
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

static char *glob_from(const char *start, const char *end)
{
	return start == end ? xstrdup("*") : xstrndup(start, end - start);
}

static int parse_names(struct pattern *pattern, const char *text, struct problem *problem)
{
	const char *starts[PARTS_MAX] = { text }, *ends[PARTS_MAX], *at = text;
	size_t count = 1;

	if (!*text)
		return problem_set(problem, "'%s' names no probe; write [provider:]name",
				   pattern->text);
	for (; *at && (*at != ':' || count < PARTS_MAX); at = skip_element(at))
		if (*at == ':') {
			ends[count - 1] = at;
			starts[count++] = at + 1;
		}
	ends[count - 1] = at;
	pattern->is_tracepoint = !strncmp(text, "tracepoint:", strlen("tracepoint:"));
	if (pattern->is_tracepoint && count != 3)
		return problem_set(problem, "'%s' is no tracepoint; write tracepoint:GROUP:NAME",
				   text);

	// DTrace writes provider:module:function:name, mostly with the middle left empty.
	bool is_dtrace = count > 2 && ends[count - 2] - starts[1] == (ptrdiff_t)count - 3;
	if (*at || (count > 2 && !pattern->is_tracepoint && !is_dtrace))
		return problem_set(
			problem,
			"'%s' has too many parts; write [provider:]name, and name a file with -b",
			text);
	pattern->provider = count == 1 ? xstrdup("*")
				       : glob_from(starts[pattern->is_tracepoint],
						   ends[pattern->is_tracepoint]);
	pattern->name = glob_from(starts[count - 1], at);
	return 0;
}

static size_t trimmed_length(const char *text, size_t length)
{
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return length;
}

static int parse_signature(struct pattern *pattern, const char *open, struct problem *problem)
{
	size_t length = trimmed_length(open, strlen(open));
	struct problem reason;

	if (pattern->is_tracepoint)
		return problem_set(problem,
				   "'%s': a tracepoint has its own fields, and takes no signature",
				   pattern->text);
	if (open[length - 1] != ')')
		return problem_set(
			problem,
			"'%s': the signature must end with ')'; quote it whole for the shell",
			pattern->text);

	char *declarations = xstrndup(open + 1, length - 2);
	pattern->has_signature = !signature_parse(&pattern->signature, declarations, &reason);
	free(declarations);
	return pattern->has_signature ? 0
				      : problem_set(problem, "in the signature of '%.200s': %s",
						    pattern->text, reason.text);
}

int pattern_parse(struct pattern *pattern, const char *text, struct problem *problem)
{
	const char *start = text + strspn(text, SPACES), *open = strchrnul(start, '(');
	char *names = xstrndup(start, trimmed_length(start, open - start));

	*pattern = (struct pattern){ .text = text };

	int status = parse_names(pattern, names, problem);
	free(names);
	if (!status && *open)
		status = parse_signature(pattern, open, problem);
	if (status)
		pattern_free(pattern);
	return status;
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->provider);
	free(pattern->name);
	signature_free(&pattern->signature);
	*pattern = (struct pattern){ 0 };
}

// Reads a name as if each "-" were "__".
struct name_reader {
	const char *at;
	bool is_halfway;
};

static unsigned char next_byte(struct name_reader *reader)
{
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
	return matches_respelled(glob, name, "-", "__") || matches_respelled(glob, name, "__", "-");
}

bool pattern_matches(const struct pattern *pattern, const char *provider, const char *name)
{
	return glob_matches(pattern->provider, provider) && glob_matches(pattern->name, name);
}

// In lower case, without stars, and with one "-" for each run of hyphens and underscores.
static size_t simplify(const char *name, char simple[COMPARED_LENGTH_MAX + 1])
{
	size_t length = 0;

	for (; *name && length < COMPARED_LENGTH_MAX; name++) {
		char byte = *name == '_' ? '-' : tolower((unsigned char)*name);

		if (byte != '*' && (byte != '-' || !length || simple[length - 1] != '-'))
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
