#include "stack/symbol_name.h"

#include "common/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <sys/param.h>

#define ELLIPSIS "..."

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

struct output {
	char *text;
	size_t length;
	jmp_buf when_full;
};

static bool is_clone_suffix(const char *dot)
{
	static const char *const kinds[] = { "cold",	  "part",     "isra",
					     "constprop", "lto_priv", "localalias",
					     "llvm",	  "__uniq",   "specialized" };
	size_t length = strcspn(dot + 1, ".");

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strlen(kinds[i]) == length && memcmp(dot + 1, kinds[i], length) == 0)
			return true;
	return false;
}

// Clones pile up, as in f.isra.0.part.3.cold. Go's names have dots of their own, which stay.
static void strip_clone_suffixes(char *name)
{
	char *end = name + strlen(name);

	for (char *dot; (dot = memrchr(name, '.', end - name)) && dot > name; end = dot) {
		if (is_clone_suffix(dot))
			*dot = '\0';
		else if (dot + 1 + strspn(dot + 1, "0123456789") != end)
			break;
	}
}

// A short symbol can stand for an endless name, so the demangler is left once there is enough.
// These forms of it keep their state on the stack.
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t room = SYMBOL_NAME_MAX - sizeof ELLIPSIS - output->length;

	memcpy(output->text + output->length, text, MIN(length, room));
	output->length += MIN(length, room);
	output->text[output->length] = '\0';
	if (length > room) {
		memcpy(output->text + text_whole_characters(output->text, output->length), ELLIPSIS,
		       sizeof ELLIPSIS);
		longjmp(output->when_full, 1);
	}
}

static int as_it_is(const char *symbol, int options, demangle_callbackref add, void *context)
{
	(void)options;
	add(symbol, strlen(symbol), context);
	return true;
}

static bool demangle(char *name, const char *symbol, demangler *how)
{
	struct output output = { .text = name };

	if (setjmp(output.when_full))
		return true;
	return how(symbol, DMGL_NO_OPTS, append, &output) && output.length;
}

void symbol_name(char name[SYMBOL_NAME_MAX], const char *symbol)
{
	char bare[2 * SYMBOL_NAME_MAX];

	*(char *)mempcpy(bare, symbol, strnlen(symbol, sizeof bare - 1)) = '\0';
	*strchrnul(bare + (*bare == '@'), '@') = '\0';
	strip_clone_suffixes(bare);
	// Rust goes first, as its older symbols are valid C++ ones too.
	if (!demangle(name, bare, rust_demangle_callback) &&
	    !demangle(name, bare, cplus_demangle_v3_callback))
		demangle(name, bare, as_it_is);
}
