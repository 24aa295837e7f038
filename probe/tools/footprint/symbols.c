#include "tools/footprint/symbols.h"

#include <string.h>

// A function's call to ftrace lies within this many bytes of its start. Only a landing pad, such as
// endbr64, and an instruction or two come before it.
enum { ENTRY_SIZE_MAX = 16 };

// Of several names for one address, the kernel shows the first that kallsyms lists.
static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return a->name < b->name ? -1 : a->name > b->name;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct traceable *)left)->name,
		      ((const struct traceable *)right)->name);
}

// Both files may add the module after the name.
static const char *cut_name(char *name)
{
	name[strcspn(name, " \t")] = 0;
	return name;
}

static void parse_kallsyms(struct symbols *symbols)
{
	char *rest = symbols->kallsyms, *end;
	size_t kept = 0;

	for (char *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = strtoull(line, &end, 16);

		if (address && strnlen(end, 4) == 4 && strchr("tTwW", end[1]))
			vec_push(&symbols->by_address,
				 (struct symbol){ address, cut_name(end + 3) });
	}
	if (symbols->by_address.count)
		qsort(symbols->by_address.items, symbols->by_address.count, sizeof(struct symbol),
		      by_address);
	vec_each(symbol, &symbols->by_address)
		if (!kept || symbol->address != symbols->by_address.items[kept - 1].address)
			symbols->by_address.items[kept++] = *symbol;
	symbols->by_address.count = kept;
}

// ftrace knows a function by the number of its line in available_filter_functions.
static void parse_functions(struct symbols *symbols)
{
	char *rest = symbols->functions;
	size_t number = 1;

	for (char *line; (line = strsep(&rest, "\n")); number++)
		if (*line)
			vec_push(&symbols->by_name, (struct traceable){ cut_name(line), number });
	if (symbols->by_name.count)
		qsort(symbols->by_name.items, symbols->by_name.count, sizeof(struct traceable),
		      by_name);
}

void symbols_parse(struct symbols *symbols, char *kallsyms, char *functions)
{
	*symbols = (struct symbols){ .kallsyms = kallsyms, .functions = functions };
	parse_kallsyms(symbols);
	parse_functions(symbols);
}

const struct symbol *symbols_holding(const struct symbols *symbols, uint64_t address)
{
	size_t low = 0, high = symbols->by_address.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols->by_address.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &symbols->by_address.items[low - 1] : NULL;
}

const struct symbol *symbols_entered_at(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_holding(symbols, address);

	return symbol && address - symbol->address <= ENTRY_SIZE_MAX ? symbol : NULL;
}

const struct traceable *symbols_named(const struct symbols *symbols, const char *name,
				      size_t *count)
{
	const struct traceable key = { .name = name }, *all = symbols->by_name.items;
	const struct traceable *first =
		all ? bsearch(&key, all, symbols->by_name.count, sizeof key, by_name) : NULL;

	*count = 0;
	if (!first)
		return NULL;
	while (first > all && by_name(first - 1, &key) == 0)
		first--;
	while (first + *count < all + symbols->by_name.count && by_name(first + *count, &key) == 0)
		++*count;
	return first;
}

void symbols_free(struct symbols *symbols)
{
	vec_free(&symbols->by_address);
	vec_free(&symbols->by_name);
	free(symbols->kallsyms);
	free(symbols->functions);
	symbols->kallsyms = symbols->functions = NULL;
}
