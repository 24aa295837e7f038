// The same text as a provider file and as a PROBE with its signature.
#include "query/enumeration.h"
#include "query/pattern.h"

#include <assert.h>
#include <string.h>

static void check_enum(const struct enumeration *enumeration)
{
	char text[ENUMERATION_TEXT_MAX];

	assert(enumeration_spell(text, enumeration, UINT64_MAX) <= enumeration->text_max);
	for (size_t i = 0; i < enumeration->count; i++)
		assert(enumeration_spell(text, enumeration, enumeration->enumerators[i].value));
}

static void check(const struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		const struct parameter *parameter = &signature->parameters[i];

		assert(parameter->type->kind != TYPE_COUNTED_TEXT ||
		       parameter->type->length_index < signature->count);
		if (parameter->type->enumeration)
			check_enum(parameter->type->enumeration);
		for (size_t other = 0; other < i; other++)
			assert(strcmp(parameter->name, signature->parameters[other].name) != 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = xstrndup((const char *)data, size);
	signature_list list = { 0 };
	struct diag_message why;
	struct pattern pattern;

	if (diag_captured(&why, signature_parse_providers(&list, "x.d", (const char *)data, size)))
		assert(!list.count && !strncmp(why.text, "x.d:", 4));
	vec_each(signature, &list)
		check(signature);
	signature_list_free(&list);
	if (!diag_captured(&why, pattern_parse(&pattern, text))) {
		check(&pattern.signature);
		pattern_matches(&pattern, "my-vm", "gc__start");
		assert(!pattern_distance(&pattern, pattern.name));
		pattern_free(&pattern);
	}

	char *spelled = pattern_spell(text, text, SOURCE_USDT);
	int status = diag_captured(&why, pattern_parse(&pattern, spelled));
	assert(!status && pattern_matches(&pattern, text, text));
	pattern_free(&pattern);
	free(spelled);
	free(text);
	return 0;
}
