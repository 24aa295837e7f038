// Finds the members of a struct, among them those of its base classes and of the structs and unions
// without a name that it holds.
#pragma once

#include "query/composite.h"

enum { VIRTUAL_DEPTH_MAX = 8 };

// The class at `offset` has a virtual base, whose distance from it is in its vtable.
struct virtual_step {
	uint64_t offset;
	uint32_t vtable_entry;
};

struct found_member {
	// Its offset is from the start of the outermost struct, or from where the steps lead.
	struct member member;
	const char *base_name; // of the base class that it comes from, or NULL
	bool is_in_union;
	uint8_t virtual_depth;
	struct virtual_step virtual_steps[VIRTUAL_DEPTH_MAX];
};

typedef VEC(struct found_member) member_list;

// Appends them in the order of their declaration. It fails as type_layout does.
int members_of(const struct type *type, uint8_t pointer_size, member_list *members);
// The one that this name means, or NULL. A class's own members hide those of its bases.
const struct found_member *members_find(const member_list *members, const char *name);
// Makes `whole` its member of this name, or with NULL its first that is or may hold a pointer.
bool member_descend(struct member *whole, uint8_t pointer_size, const char *name);
// Such as "id, user and bytes", the nearest to `name` first, to free.
char *members_near(const member_list *members, const char *name);
