#include "query/system_names.h"

#include "common/embed.h"
#include "query/enumeration.h"
#include "query/signature.h"

#include <pthread.h>
#include <string.h>

EMBED_FILE(system_h, "signatures/system.h");
EMBED_FILE(system_calls, BUILD_DIR "/generated/system_calls.txt");
EMBED_FILE(system_calls_32, BUILD_DIR "/generated/system_calls_32.txt");

typedef VEC(struct enumerator) enumerator_list;

static const struct enumeration *errno_names, *result_names, *call_names, *call_names_32;
static type_pool errno_pool, call_pool;
static signature_list declarations;

static void add_error(enumerator_list *list, const char *name, int number)
{
	vec_push(list, (struct enumerator){ name, number, &type_s32 });
}

static void make_errno_names(void)
{
	enum { LIBRARY_ERRNO_MAX = 200, FIRST_KERNEL_ERRNO = 512 };
	// Only a tracer sees these, which are from the kernel's include/linux/errno.h.
	static const char *const kernel_names[] = { "ERESTARTSYS", "ERESTARTNOINTR",
						    "ERESTARTNOHAND", "ENOIOCTLCMD",
						    "ERESTART_RESTARTBLOCK" };
	enumerator_list list = { 0 };
	struct enumeration *both;
	size_t count;

	for (int number = 1; number <= LIBRARY_ERRNO_MAX; number++)
		if (strerrorname_np(number))
			add_error(&list, strerrorname_np(number), number);
	for (size_t i = 0; i < LENGTH(kernel_names); i++)
		add_error(&list, kernel_names[i], FIRST_KERNEL_ERRNO + (int)i);
	add_error(&list, "EWOULDBLOCK", EWOULDBLOCK);
	add_error(&list, "ENOTSUP", ENOTSUP);
	count = list.count;
	for (size_t i = 0; i < count; i++) {
		struct enumerator error = list.items[i];

		add_error(&list, error.name, -(int)error.value);
	}
	both = enumeration_add(&errno_pool, "errno_t", false, list.items, list.count);
	both->stored = enumeration_type(both, sizeof(int), true);
	errno_names = both;
	result_names = enumeration_add(&errno_pool, NULL, false, list.items + count, count);
	vec_free(&list);
}

const struct enumeration *system_errno_names(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_errno_names);
	return errno_names;
}

const struct enumeration *system_result_names(void)
{
	system_errno_names();
	return result_names;
}

// The positive numbers come first.
const struct enumerator *system_find_errno(const char *name)
{
	return enumeration_find(system_errno_names(), name);
}

// Each line has a name and a number.
static const struct enumeration *parse_call_names(const char *lines)
{
	char *text = xstrdup(lines), *rest = text;
	const struct enumeration *names;
	enumerator_list list = { 0 };

	for (char *line, *name; (line = strsep(&rest, "\n"));)
		if ((name = strsep(&line, " ")) && line)
			vec_push(&list,
				 (struct enumerator){ name, strtoul(line, NULL, 10), &type_s32 });
	names = enumeration_add(&call_pool, NULL, false, list.items, list.count);
	vec_free(&list);
	free(text);
	return names;
}

static void make_call_names(void)
{
	call_names = parse_call_names(system_calls_start);
	call_names_32 = parse_call_names(system_calls_32_start);
}

const struct type *system_call_type(uint8_t pointer_size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_call_names);
	return enumeration_type(pointer_size == 8 ? call_names : call_names_32, 8, true);
}

bool system_call_is_of_other_abi(const struct enumeration *names, const char *name)
{
	const struct enumeration *wide = system_call_type(8)->enumeration;

	return (names == wide && enumeration_find(call_names_32, name)) ||
	       (names == call_names_32 && enumeration_find(wide, name));
}

// The file defines all that it uses, so parsing it never comes back here.
static void parse_declarations(void)
{
	signature_parse_providers(&declarations, "system.h", system_h_start,
				  system_h_end - system_h_start);
}

const struct type *system_find_type(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, parse_declarations);
	return name_index_find_any_type(&declarations.names, name);
}
