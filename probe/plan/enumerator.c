#include "plan/enumerator.h"

#include "query/enumeration.h"

#include <string.h>

const struct enumerator *enumerator_at(const struct question *question, const struct site *site,
				       const char *name)
{
	const struct enumerator *found = NULL;

	for (size_t i = 0; i < site->argument_count && !found; i++)
		if (site->arguments[i].type->enumeration)
			found = enumeration_find(site->arguments[i].type->enumeration, name);
	if (found || question->is_raw)
		return found;
	return enum_index_find_enumerator(&question->signatures->enums, name, strlen(name))
		       ?: enum_index_find_enumerator(&signature_builtins(site->provider)->enums,
						     name, strlen(name));
}
