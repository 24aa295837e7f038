#include "query/stem.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define WILDCARDS "*?["

// Puts a space between words: for each - and _, and within camelCase. Brackets stay as they are.
static char *with_spaces(const char *name)
{
	char *spaced = xcalloc(2 * strlen(name) + 1, 1), *out = spaced;
	bool is_in_brackets = false;

	for (const char *at = name; *at; at++) {
		is_in_brackets = *at == '[' || (is_in_brackets && *at != ']');
		if (!is_in_brackets && at > name && islower((unsigned char)at[-1]) &&
		    isupper((unsigned char)*at))
			*out++ = ' ';
		*out++ = (char)(!is_in_brackets && (*at == '-' || *at == '_') ? ' ' : *at);
	}
	return spaced;
}

// Whether a piece of the glob stands for this very word, as "done", "d*" and "[de]*" do for "done".
static bool spells_word(const char *glob, const char *separators, const char *word)
{
	char *pieces = with_spaces(glob), *rest = pieces;
	bool is_found = false;

	for (const char *piece; !is_found && (piece = strsep(&rest, separators));)
		is_found = piece[strspn(piece, "*?")] && !fnmatch(piece, word, 0);
	free(pieces);
	return is_found;
}

// For "*start" on "querystart", where no separator sets the word off.
static void drop_literal_end(char *name, const char *glob)
{
	const char *end = strrchr(glob, '*');
	size_t length = strlen(name), end_length = end ? strlen(++end) : 0;

	if (end && isalnum((unsigned char)*end) && end_length <= length &&
	    strcmp(name + length - end_length, end) == 0)
		name[length - end_length] = '\0';
}

// The name's words that neither glob spells out.
static char *other_words(const struct pattern patterns[2], int index, const char *name)
{
	char *words = with_spaces(name), *rest = words;
	char *stem = xcalloc(strlen(words) + 2, 1), *out = stem;

	drop_literal_end(words, patterns[index].name);
	for (const char *word; (word = strsep(&rest, " "));) {
		bool is_spelled = !*word;

		for (int i = 0; i < 2; i++)
			is_spelled |= spells_word(patterns[i].name, " ", word) ||
				      spells_word(patterns[i].name, " *", word);
		if (!is_spelled)
			out = stpcpy(stpcpy(out, word), " ");
	}
	free(words);
	return stem;
}

// Beside a single probe, 'request-end-*' names the variants of its other end.
static bool names_variants(const char *glob)
{
	size_t literal = strcspn(glob, WILDCARDS);

	return !glob[literal] || strcmp(glob + literal, "*") == 0;
}

static bool has_provider_glob(const struct pattern *pattern)
{
	return pattern->text[strcspn(pattern->text, ":(")] == ':' &&
	       strpbrk(pattern->provider, WILDCARDS);
}

char *stem_of(const struct pattern patterns[2], int index, const char *provider, const char *name)
{
	const char *start = patterns[0].name, *end = patterns[1].name;
	bool are_both_globs = strpbrk(start, WILDCARDS) && strpbrk(end, WILDCARDS);
	bool by_provider = strcmp(patterns[0].provider, patterns[1].provider) == 0 &&
			   (are_both_globs ||
			    (has_provider_glob(&patterns[0]) && has_provider_glob(&patterns[1])));
	char *words = are_both_globs || !names_variants(start) || !names_variants(end)
			      ? other_words(patterns, index, name)
			      : xstrdup("");
	char *stem = xasprintf("%s:%s", by_provider ? provider : "", words);

	free(words);
	return stem;
}
