#include "common/text_list.h"

#include "common/sink.h"

#include <string.h>

size_t text_list_find(const text_list *list, const char *text)
{
	size_t index = 0;

	while (index < list->count && strcmp(list->items[index], text) != 0)
		index++;
	return index;
}

char *text_list_join(const text_list *list, const char *separator)
{
	struct sink sink;
	char *joined;

	sink_open_memory(&sink);
	vec_each(text, list)
		sink_printf(&sink, "%s%s", text == list->items ? "" : separator, *text);
	joined = xstrdup(sink_string(&sink));
	sink_close(&sink);
	return joined;
}

void text_list_free(text_list *list)
{
	vec_each(text, list)
		free(*text);
	vec_free(list);
}

void text_list_add_once(text_list *list, const char *text)
{
	if (text_list_find(list, text) == list->count)
		vec_push(list, xstrdup(text));
}
