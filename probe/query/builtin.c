// The choice of a site's signature, among the user's and those in signatures/.
#include "common/embed.h"
#include "query/pattern.h"

#include <string.h>

EMBED_FILE(postgresql_d, "signatures/postgresql.d");
EMBED_FILE(python_d, "signatures/python.d");
EMBED_FILE(hotspot_d, "signatures/hotspot.d");
EMBED_FILE(hotspot_jni_d, "signatures/hotspot_jni.d");
EMBED_FILE(hs_private_d, "signatures/hs_private.d");
EMBED_FILE(ruby_d, "signatures/ruby.d");
EMBED_FILE(libc_d, "signatures/libc.d");
EMBED_FILE(libpthread_d, "signatures/libpthread.d");
EMBED_FILE(libm_d, "signatures/libm.d");
EMBED_FILE(rtld_d, "signatures/rtld.d");
EMBED_FILE(libstdcxx_d, "signatures/libstdcxx.d");
EMBED_FILE(libgcc_d, "signatures/libgcc.d");

#define BUILTIN(provider, file)                                      \
	{                                                            \
#provider, #file ".d", file##_d_start, file##_d_end, \
		{                                                    \
			0                                            \
		}                                                    \
	}

static struct builtin {
	const char *provider, *name, *start, *end;
	signature_list list;
} builtins[] = {
	BUILTIN(postgresql, postgresql),
	BUILTIN(python, python),
	BUILTIN(hotspot, hotspot),
	BUILTIN(hotspot_jni, hotspot_jni),
	BUILTIN(hs_private, hs_private),
	BUILTIN(ruby, ruby),
	BUILTIN(libc, libc),
	BUILTIN(libc, libpthread),
	BUILTIN(libpthread, libpthread),
	BUILTIN(libm, libm),
	BUILTIN(rtld, rtld),
	BUILTIN(libstdcxx, libstdcxx),
	BUILTIN(libgcc, libgcc),
};

// A provider's files, parsed on first use.
static const signature_list *builtin_list(const char *provider)
{
	signature_list *list = NULL;
	struct problem problem;

	for (struct builtin *file = builtins; file < builtins + LENGTH(builtins); file++) {
		if (strcmp(file->provider, provider) != 0)
			continue;
		if (!list && file->list.count)
			return &file->list;
		list = list ?: &file->list;
		if (signature_parse_providers(list, file->name, file->start,
					      file->end - file->start, &problem))
			diag_note("built-in signatures: %s", problem.text);
	}
	return list;
}

// The declarations of the site's probe in turn, beginning with `after` as NULL.
static const struct signature *next_variant(const signature_list *list,
					    const struct usdt_site *site,
					    const struct signature *after)
{
	if (!list)
		return NULL;

	size_t low = after ? after + 1 - list->items : 0, high = after ? low : list->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (probe_names_compare(list->items[middle].probe, site->name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < list->count && probe_names_equal(list->items[low].probe, site->name); low++)
		if (probe_names_equal(list->items[low].provider, site->provider))
			return &list->items[low];
	return NULL;
}

// Probe macros pass an expression as it is, so a number may be narrower than its declaration.
static bool holds(const struct parameter *parameter, const struct operand *operand,
		  uint8_t pointer_size)
{
	uint8_t size = parameter->size ?: pointer_size;

	if (parameter->kind == PARAMETER_UNKNOWN)
		return true;
	if (operand->is_float && parameter->kind != PARAMETER_FLOAT)
		return false;
	return parameter->kind == PARAMETER_INTEGER ? operand->size <= size : operand->size == size;
}

static const struct signature *find_agreeing(const signature_list *list,
					     const struct usdt_site *site,
					     const struct operand *operands, uint8_t pointer_size)
{
	for (const struct signature *variant = NULL;
	     (variant = next_variant(list, site, variant));) {
		bool agrees = variant->count == site->operand_count;

		for (size_t i = 0; agrees && i < variant->count; i++)
			agrees = holds(&variant->parameters[i], &operands[i], pointer_size);
		if (agrees)
			return variant;
	}
	return NULL;
}

const struct signature *signature_find(const signature_list *own, const struct usdt_site *site,
				       const struct operand *operands, uint8_t pointer_size)
{
	return find_agreeing(own, site, operands, pointer_size)
		       ?: next_variant(own, site, NULL)
		       ?: find_agreeing(builtin_list(site->provider), site, operands, pointer_size);
}

static const char *companion_in(const signature_list *list, const struct usdt_site *site)
{
	for (const struct signature *variant = NULL; (variant = next_variant(list, site, variant));)
		if (variant->companion)
			return variant->companion;
	return NULL;
}

const char *signature_companion(const signature_list *own, const struct usdt_site *site)
{
	return companion_in(own, site) ?: companion_in(builtin_list(site->provider), site);
}
