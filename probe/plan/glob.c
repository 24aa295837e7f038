#include "plan/glob.h"

#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

// The length of the pattern's first element.
static size_t element_length(const char *at)
{
	const char *end = at + 1;

	if (*at == '\\')
		return at[1] ? 2 : 1;
	if (*at != '[')
		return 1;
	end += *end == '!' || *end == '^';
	for (end += *end == ']'; *end && *end != ']'; end++) {
		const char *class_end = end[0] == '[' && end[1] == ':' ? strstr(end, ":]") : NULL;

		end = class_end ? class_end + 1 : end + (end[0] == '\\' && end[1]);
	}
	return *end ? (size_t)(end + 1 - at) : 1;
}

glob glob_compile(const char *pattern)
{
	glob elements = { 0 };

	for (size_t length; *pattern; pattern += length) {
		struct glob_element *element =
			vec_push(&elements, (struct glob_element){ { *pattern == '*' } });
		char *one = xstrndup(pattern, length = element_length(pattern));
		uint8_t last = one[length - 1];

		if (*one != '?' && (length == 1 || *one == '\\'))
			element->accepts[last / 8] |= 1 << last % 8;
		else
			for (int byte = 1; byte <= UINT8_MAX; byte++)
				element->accepts[byte / 8] |=
					!fnmatch(one, (char[]){ (char)byte, 0 }, 0) << byte % 8;
		free(one);
	}
	return elements;
}
