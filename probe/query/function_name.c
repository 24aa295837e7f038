#include "query/function_name.h"

#include "common/memory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define WILDCARDS "*?["
#define OPERATOR "operator"

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool ends_with(const char *text, size_t length, const char *end)
{
	return length >= strlen(end) && starts_with(text + length - strlen(end), end);
}

bool function_is_meant(const char *probe_text)
{
	return starts_with(probe_text, FUNCTION_PROVIDER ":") &&
	       !starts_with(probe_text, FUNCTION_PROVIDER "::");
}

const char *function_signature_in(const char *text, size_t length)
{
	int depth = 0;

	if (!ends_with(text, length, ")") || ends_with(text, length, OPERATOR "()"))
		return text + length;
	for (const char *at = text + length; at-- > text;)
		if (!(depth += (*at == ')') - (*at == '(')))
			return at;
	return text + length;
}

size_t function_name_length(const char *name, size_t length)
{
	return length - (ends_with(name, length, FUNCTION_RETURN) ? strlen(FUNCTION_RETURN) : 0);
}

static bool is_word_byte(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_';
}

// Behind the bracket that closes the one at `at`.
static const char *skip_brackets(const char *at)
{
	char open = *at, close = open == '<' ? '>' : ']';
	int depth = 0;

	do
		depth += (*at == open) - (*at == close && at[-1] != '-');
	while (*++at && depth);
	return at;
}

// Drops what is in no source code.
static void drop_tags(char *name)
{
	static const char anonymous[] = "(anonymous namespace)::";
	char *out = name;

	for (const char *at = name; *at;)
		if (starts_with(at, anonymous))
			at += strlen(anonymous);
		else if (starts_with(at, "[abi:"))
			at = skip_brackets(at);
		else
			*out++ = *at++;
	*out = '\0';
}

// Drops the arguments of templates and generics, and turns Rust's <T as Trait>::f into T::f.
static void drop_arguments(char *name)
{
	const char *trait = *name == '<' ? strstr(name, " as ") : NULL;
	const char *rest = *name == '<' ? skip_brackets(name) : name;
	char *out = name;

	for (const char *at = name + (*name == '<'); *at;)
		if (at < rest && (at == trait || at == rest - 1))
			at = rest;
		else if (starts_with(at, "::<") && !starts_with(at, "::<impl "))
			at = skip_brackets(at + strlen("::"));
		else if (strchr("<[", *at) && out > name && is_word_byte(out[-1]) &&
			 !ends_with(name, out - name, OPERATOR))
			at = skip_brackets(at);
		else
			*out++ = *at++;
	*out = '\0';
}

static void drop_package_path(char *name)
{
	const char *slash = strrchr(name, '/');

	if (slash && strchr(slash, '.'))
		memmove(name, slash + 1, strlen(slash + 1) + 1);
}

// Turns Go's p.(*T).f into p.T.f.
static void drop_receiver_marks(char *name)
{
	char *open = strstr(name, ".(*"), *close = open ? strchr(open, ')') : NULL;

	if (!close)
		return;
	memmove(close, close + 1, strlen(close));
	memmove(open + 1, open + 3, strlen(open + 2));
}

static bool is_same_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static bool matches_as_it_is(const char *glob, const char *name)
{
	return is_same_but_for_spaces(glob, name) ||
	       (strpbrk(glob, WILDCARDS "\\") && !fnmatch(glob, name, 0));
}

bool function_name_matches(const char *glob, const char *name)
{
	static void (*const shortenings[])(char *) = { drop_tags, drop_arguments, drop_package_path,
						       drop_receiver_marks };
	bool matches = matches_as_it_is(glob, name);
	char *shorter;

	if (!strcmp(name, FUNCTION_UNWIND))
		return !strcmp(glob, name);
	if (matches || !strpbrk(name, "<[(/"))
		return matches;
	shorter = xstrdup(name);
	for (size_t i = 0; i < LENGTH(shortenings) && !matches; i++) {
		shortenings[i](shorter);
		matches = matches_as_it_is(glob, shorter);
	}
	free(shorter);
	return matches;
}

char *function_name_word(const char *glob)
{
	size_t end = strlen(glob), start = end;

	// Mangling abbreviates operators, built-in types and some classes of std.
	if (strpbrk(glob, WILDCARDS "\\ ") || strstr(glob, OPERATOR) || starts_with(glob, "std::"))
		return xstrdup("");
	while (start && is_word_byte(glob[start - 1]))
		start--;
	return xstrndup(glob + start, end - start);
}
