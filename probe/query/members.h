// Finds the members of a struct, among them those of its base classes and of the structs and unions
// without a name that it holds.
#pragma once

#include "query/composite.h"

struct found_member {
	struct member member;  // its offset is from the start of the outermost struct
	const char *base_name; // of the base class that it comes from, or NULL
	bool is_in_union;
};

typedef VEC(struct found_member) member_list;

// Appends them in the order of their declaration. It fails as type_layout does.
int members_of(const struct type *type, uint8_t pointer_size, member_list *members);
// The one that this name means, or NULL. A class's own members hide those of its bases.
const struct found_member *members_find(const member_list *members, const char *name);
// Such as "id, user and bytes", the nearest to `name` first, to free.
char *members_near(const member_list *members, const char *name);
