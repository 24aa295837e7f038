#include "plan/enumerator.h"

#include "query/enumeration.h"

const struct enumerator *enumerator_at(const struct question *question, const struct site *site,
				       const char *name)
{
	const struct enumerator *found = NULL;

	for (size_t i = 0; i < site->argument_count && !found; i++)
		if (site->arguments[i].type->enumeration)
			found = enumeration_find(site->arguments[i].type->enumeration, name);
	if (found || question->is_raw || !question->signatures)
		return found;
	return signature_find_enumerator(question->signatures, site->provider, name);
}
