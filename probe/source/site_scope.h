// What a site can name beside its arguments: the variables, types and enumerators of its program.
// The type checker asks only for a name that nothing else explains.
#pragma once

#include "source/site.h"

// Its type and its location last as long as the site does.
struct variable {
	const struct type *type; // type_undeclared for a symbol that no debug data describes
	const struct location *location;
};

typedef void name_handler(void *context, const char *name);

// Names are written as in C++, such as "app::Request". A function returns -ENOENT, and says
// nothing, if there is no such name. It reports any other failure. Enumerations must last until the
// run ends, as schemas refer to them.
struct site_scope {
	int (*find_variable)(const struct site *site, const char *name, struct variable *variable);
	// The name is that of a struct, class, union, enum or typedef, without the keyword.
	int (*find_type)(const struct site *site, const char *name, const struct type **type);
	int (*find_enumerator)(const struct site *site, const char *name,
			       const struct enumerator **enumerator);
	// The parameters and local variables, for a message about a name that is not there.
	void (*each_local)(const struct site *site, name_handler *handler, void *context);
	// The type of an undeclared argument, if a variable is in exactly its place. It is a number
	// or a pointer of the operand's size. The only failure is -ENOENT.
	int (*find_argument_type)(const struct site *site, size_t index, const struct type **type);
	// NULL, or a phrase such as "./server has no debug data; build it with -g".
	const char *(*why_no_debug_data)(const struct site *site);
};
