#include "query/holder_class.h"

#include <fnmatch.h>

// As libstdc++ lays them out.
static const struct known_class {
	const char *name;    // a glob
	const char *path[3]; // of the members that lead to the content
	const char *end;     // beside the content
} known_classes[] = {
	{ "std::unique_ptr<*>", .path = { "_M_t", "_M_t", "_M_head_impl" } },
	{ "std::shared_ptr<*>", .path = { "_M_ptr" } },
	{ "std::array<*>", .path = { "_M_elems" } },
	{ "std::vector<*>", .path = { "_M_impl", "_M_start" }, .end = "_M_finish" },
	{ "std::atomic<*>", .path = { "_M_i" } },
	{ "std::atomic<*>", .path = { "_M_base", "_M_i" } },
	{ "std::atomic<*>", .path = { "_M_b", "_M_p" } },
};

static bool fits(const struct known_class *known, const struct type *type, uint8_t pointer_size,
		 struct holder_class *holder)
{
	struct member around;

	*holder = (struct holder_class){ .content.type = type };
	for (size_t i = 0; i < LENGTH(known->path) && known->path[i]; i++) {
		around = holder->content;
		if (!member_descend(&holder->content, pointer_size, known->path[i]))
			return false;
	}
	if (known->end) {
		holder->end = around;
		if (!member_descend(&holder->end, pointer_size, known->end))
			return false;
	}
	// That leaves out std::vector<bool>, whose start is an iterator.
	return !known->end || holder->content.type->kind == TYPE_POINTER;
}

bool holder_class_of(const struct type *type, uint8_t pointer_size, struct holder_class *holder)
{
	const char *name = type->kind == TYPE_STRUCT ? composite_of(type)->name : NULL;

	for (size_t i = 0; name && i < LENGTH(known_classes); i++)
		if (!fnmatch(known_classes[i].name, name, 0) &&
		    fits(&known_classes[i], type, pointer_size, holder))
			return true;
	return false;
}
