#include "tools/footprint/names.h"

#include <ctype.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int by_bytes(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

void names_add(name_list *list, const char *name)
{
	vec_push(list, xstrdup(name));
}

void names_sort(name_list *list)
{
	size_t kept = 0;

	if (!list->count)
		return;
	qsort(list->items, list->count, sizeof *list->items, by_bytes);
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[kept], list->items[i]) == 0)
			free(list->items[i]);
		else
			list->items[++kept] = list->items[i];
	}
	list->count = kept + 1;
}

bool names_contain(const name_list *list, const char *name)
{
	return list->count && bsearch(&name, list->items, list->count, sizeof name, by_bytes);
}

void names_add_all(name_list *list, const name_list *more)
{
	vec_each(name, more)
		names_add(list, *name);
	names_sort(list);
}

static bool is_name_byte(char byte)
{
	return isalnum((unsigned char)byte) || (byte && strchr("_.:$", byte));
}

static const char *skip_space(const char *text, const char *end)
{
	while (text < end && isspace((unsigned char)*text))
		text++;
	return text;
}

static bool parse_line(name_list *list, const char *line, const char *end)
{
	const char *name, *rest;

	// Lists that were joined with cat can have a byte order mark on any line.
	if (end - line >= 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
		line += 3;
	name = rest = skip_space(line, end);
	while (rest < end && is_name_byte(*rest))
		rest++;
	if (rest > name)
		vec_push(list, xstrndup(name, rest - name));
	rest = skip_space(rest, end);
	if (rest < end && *rest == '[') { // ftrace's "name [module]"
		const char *close = memchr(rest, ']', end - rest);

		rest = close && rest > name ? skip_space(close + 1, end) : rest;
	}
	return rest == end || *rest == '#';
}

int names_parse(name_list *list, const char *text, size_t size)
{
	const char *text_end = text + size;
	size_t number = 1;

	if (memchr(text, 0, size))
		return diag_error(EINVAL, "it is not plain text; save it as UTF-8");
	for (const char *line = text, *end; line < text_end; line = end + 1, number++) {
		for (end = line; end < text_end && *end != '\n' && *end != '\r';)
			end++;
		if (!parse_line(list, line, end))
			return diag_error(
				EINVAL,
				"line %zu, '%.*s', is not one name; remove it, or put # before it",
				number, (int)MIN(end - line, 80), line);
		end += text_end - end > 1 && end[0] == '\r' && end[1] == '\n';
	}
	names_sort(list);
	return 0;
}

void names_free(name_list *list)
{
	vec_each(name, list)
		free(*name);
	vec_free(list);
}
