// The provider files in signatures/, embedded.
#include "common/embed.h"
#include "query/pattern.h"

#include <pthread.h>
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
EMBED_FILE(php_d, "signatures/php.d");
EMBED_FILE(memcached_d, "signatures/memcached.d");
EMBED_FILE(mysql_d, "signatures/mysql.d");
EMBED_FILE(libvirt_d, "signatures/libvirt.d");
EMBED_FILE(sssd_d, "signatures/sssd.d");

#define BUILTIN(its_provider, file)                                                     \
	{                                                                               \
		.provider = #its_provider, .name = #file ".d", .start = file##_d_start, \
		.end = file##_d_end                                                     \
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
	BUILTIN(php, php),
	BUILTIN(memcached, memcached),
	BUILTIN(mysql, mysql),
	BUILTIN(libvirt, libvirt),
	BUILTIN(sssd, sssd),
};

// A provider may have several files. The list of its first one receives them all.
static const signature_list *parse_once(const char *provider)
{
	static const signature_list none;
	signature_list *list = NULL;

	for (struct builtin *file = builtins; file < builtins + LENGTH(builtins); file++) {
		if (!probe_names_equal(file->provider, provider))
			continue;
		if (!list && file->list.files.count)
			return &file->list;
		list = list ?: &file->list;
		signature_parse_providers(list, file->name, file->start, file->end - file->start);
	}
	return list ?: &none;
}

const signature_list *signature_builtins(const char *provider)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	const signature_list *list;

	pthread_mutex_lock(&lock);
	list = parse_once(provider);
	pthread_mutex_unlock(&lock);
	return list;
}

const signature_list *signature_next_builtins_with_spans(size_t *index)
{
	while (*index < LENGTH(builtins)) {
		const struct builtin *file = &builtins[(*index)++];

		if (strstr(file->start, "#pragma usdtprobe span "))
			return signature_builtins(file->provider);
	}
	return NULL;
}

const struct type *signature_find_type(const signature_list *own, const char *provider,
				       const char *name)
{
	return name_index_find_any_type(&own->names, name)
		       ?: name_index_find_any_type(&signature_builtins(provider)->names, name);
}

const struct type *signature_find_enum(const signature_list *own, const char *provider,
				       const char *name)
{
	const struct type *type = signature_find_type(own, provider, name);

	return type && type->enumeration ? type : NULL;
}

const struct enumerator *signature_find_enumerator(const signature_list *own, const char *provider,
						   const char *name)
{
	size_t length = strlen(name);

	return name_index_find_enumerator(&own->names, name, length)
		       ?: name_index_find_enumerator(&signature_builtins(provider)->names, name,
						     length);
}

static const char *companion_in(const signature_list *list, const struct usdt_site *site)
{
	for (const struct signature *variant = NULL;
	     (variant = signature_next(list, site->provider, site->name, variant));)
		if (variant->companion)
			return variant->companion;
	return NULL;
}

const char *signature_companion(const signature_list *own, const struct usdt_site *site)
{
	return companion_in(own, site) ?: companion_in(signature_builtins(site->provider), site);
}
