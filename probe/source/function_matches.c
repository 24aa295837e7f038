#include "source/function_matches.h"

#include "elf/exports.h"
#include "query/function_name.h"
#include "stack/symbol_name.h"

#include <stdio.h>
#include <string.h>

// A pattern, and the word that spares most symbols their demangling.
struct wanted {
	struct sought *sought;
	char *word;
};

typedef VEC(struct wanted) wanted_list;

static wanted_list wanted_in(const struct search *search)
{
	wanted_list list = { 0 };

	vec_each(sought, &search->patterns)
		if (sought->pattern->source == SOURCE_FUNCTION &&
		    sought->pattern->role != ROLE_UNWIND)
			vec_push(&list, (struct wanted){ sought, function_name_word(
									 sought->pattern->name) });
	return list;
}

static void wanted_free(wanted_list *list)
{
	vec_each(wanted, list)
		free(wanted->word);
	vec_free(list);
}

// A symbol is worth suggesting if it has the word's first or last letters.
static bool is_near(const char *symbol, const char *word)
{
	enum { TELLING = 4 };
	size_t length = strlen(word), part = MIN(length, TELLING);

	return memmem(symbol, strlen(symbol), word, part) || strstr(symbol, word + length - part);
}

static void suggest(struct sought *sought, const char *name)
{
	char *probe = xasprintf("%s%s", name, sought->pattern->is_return ? FUNCTION_RETURN : "");

	nearest_offer(&sought->nearest, sought->pattern, FUNCTION_PROVIDER, probe);
	free(probe);
}

static void add_match(function_match_list *matches, struct sought *sought, const char *name,
		      struct function_match match)
{
	match.name = xstrdup(name);
	match.sought = sought;
	vec_push(matches, match);
}

static bool has_suffix(const char *symbol, const char *suffix)
{
	const char *found = strstr(symbol, suffix);

	return found && strchr(".", found[strlen(suffix)]);
}

static void match_symbol(function_match_list *matches, const wanted_list *list,
			 const struct function_symbol *symbol, bool is_go)
{
	char name[SYMBOL_NAME_MAX];

	*name = '\0';
	vec_each(wanted, list) {
		struct sought *sought = wanted->sought;
		const char *glob = sought->pattern->name;
		struct function_match match = {
			.copy = { symbol->name, symbol->range.start, NULL, symbol->is_global },
			.is_ifunc = symbol->is_ifunc,
			.piece = is_go				     ? PIECE_OF_NONE
				 : has_suffix(symbol->name, ".cold") ? PIECE_COLD
				 : has_suffix(symbol->name, ".part") ? PIECE_PART
								     : PIECE_OF_NONE,
		};

		if (!strstr(symbol->name, wanted->word) &&
		    (sought->nearest.has_match || !is_near(symbol->name, wanted->word)))
			continue;
		if (!*name && is_go)
			snprintf(name, sizeof name, "%s", symbol->name);
		else if (!*name)
			symbol_name(name, symbol->name);
		if (function_name_matches(glob, name)) {
			add_match(matches, sought, name, match);
		} else if (match.piece != PIECE_COLD &&
			   (!strcmp(glob, symbol->name) ||
			    (!strncmp(glob, "_Z", 2) &&
			     function_name_matches(glob, symbol->name)))) {
			match.piece = PIECE_OF_NONE;
			add_match(matches, sought, symbol->name, match);
		} else if (!sought->nearest.has_match && *wanted->word) {
			suggest(sought, name);
		}
	}
}

void function_matches_in_symbols(function_match_list *matches, struct search *search,
				 const struct function_symbols *symbols)
{
	wanted_list list = wanted_in(search);

	vec_each(symbol, &symbols->list)
		match_symbol(matches, &list, symbol,
			     range_has(symbols->go_code, symbol->range.start));
	wanted_free(&list);
}

struct inline_search {
	function_match_list *matches;
	wanted_list wanted;
	const struct image *image;
};

// Its symbol gives it the same name as the copies that are not inlined.
static bool match_inlined(const struct inline_search *search, const struct debug_inlined_copy *copy,
			  function_match_list *matches)
{
	bool is_mangled = copy->linkage_name && (!strncmp(copy->linkage_name, "_Z", 2) ||
						 !strncmp(copy->linkage_name, "_R", 2));
	char name[SYMBOL_NAME_MAX];
	bool is_wanted = false;

	vec_each(wanted, &search->wanted) {
		const char *glob = wanted->sought->pattern->name, *found;

		if (!strstr(copy->name, wanted->word) &&
		    !(is_mangled && strstr(copy->linkage_name, wanted->word)))
			continue;
		if (is_mangled)
			symbol_name(name, copy->linkage_name);
		found = is_mangled ? name : copy->name;
		if (is_mangled && !strcmp(glob, copy->linkage_name))
			found = glob;
		else if (!function_name_matches(glob, found))
			continue;
		// Headers wrap a library's function in an inline one of its name, which then calls
		// it.
		if (!matches && !is_mangled && image_imports(search->image, copy->name))
			return false;
		is_wanted = true;
		if (matches)
			add_match(matches, wanted->sought, found,
				  (struct function_match){ .copy = { .entry = copy->entry,
								     .inlined_die = copy->die } });
	}
	return is_wanted;
}

static bool wants_inlined(void *search, const struct debug_inlined_copy *function)
{
	return match_inlined(search, function, NULL);
}

static int add_inlined(void *context, const struct debug_inlined_copy *copy)
{
	const struct inline_search *search = context;

	match_inlined(search, copy, search->matches);
	return 0;
}

int function_matches_in_debug_data(function_match_list *matches, struct search *search,
				   struct usdt_file *file)
{
	struct inline_search own = { matches, wanted_in(search), usdt_file_image(file) };
	int error = debug_each_inlined_copy(debug_info_of(file, &search->enumerations),
					    wants_inlined, add_inlined, &own);

	wanted_free(&own.wanted);
	return error;
}

void function_matches_report(const function_match_list *matches, bool is_loader)
{
	vec_each(match, matches) {
		struct sought *sought = match->sought;

		if (match->copy.inlined_die &&
		    (sought->pattern->is_return ||
		     pattern_is_of_call(sought->question, sought->pattern))) {
			sought->is_only_inlined = true;
			continue;
		}
		sought->is_only_in_loader =
			is_loader && (sought->is_only_in_loader || !sought->nearest.has_match);
		sought->nearest.has_match = true;
	}
}

// Of a function's aliases, people know `write` better than `__write` or `__GI___libc_write`.
static int by_entry_and_fame(const void *left, const void *right)
{
	const struct function_match *a = left, *b = right;

	return COMPARE(a->copy.entry, b->copy.entry) ?: COMPARE(a->sought, b->sought)
	       ?: COMPARE(a->copy.inlined_die, b->copy.inlined_die)
	       ?: b->copy.is_global - a->copy.is_global
	       ?: COMPARE(strspn(a->name, "_"), strspn(b->name, "_"))
	       ?: COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name);
}

static int by_name(const void *left, const void *right)
{
	const struct function_match *a = left, *b = right;

	return strcmp(a->name, b->name) ?: COMPARE(a->piece, b->piece) ?: by_entry_and_fame(a, b);
}

void function_matches_sort(function_match_list *matches)
{
	struct function_match *kept = matches->items;

	if (!matches->count)
		return;
	qsort(matches->items, matches->count, sizeof *kept, by_entry_and_fame);
	for (struct function_match *match = kept + 1; match < matches->items + matches->count;
	     match++)
		if (match->copy.entry == kept->copy.entry && match->sought == kept->sought &&
		    match->copy.inlined_die == kept->copy.inlined_die)
			free(match->name);
		else
			*++kept = *match;
	matches->count = kept + 1 - matches->items;
	qsort(matches->items, matches->count, sizeof *kept, by_name);
}

void function_matches_free(function_match_list *matches)
{
	vec_each(match, matches)
		free(match->name);
	vec_free(matches);
}
