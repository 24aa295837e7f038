// Structs, classes and unions. Their members are filled in when they are first needed, so that a
// pointer to one costs nothing until it is followed. Only the thread that plans may ask for them.
#pragma once

#include "query/type.h"

// How deeply structs, base classes and arrays may lie within each other.
enum { TYPE_DEPTH_MAX = 64 };

struct member {
	char *name; // NULL for a base class, and for a struct or union that has no name
	const struct type *type;
	uint64_t bit_offset; // from the start of the struct, counted from the lowest bit
	uint8_t bit_size;    // of a bit field, or else 0
	bool is_base;
	// A virtual base has no fixed offset. That is this many bytes before where the vptr points.
	uint32_t vtable_entry;
};

// Whether a derived class puts its members into the padding at the end of this one. It does unless
// this one is plain data, and compilers differ on some of what that means.
enum tail_padding { PADDING_KEPT, PADDING_IN_DOUBT, PADDING_REUSED };

struct layout {
	uint64_t size;
	VEC(struct member) members;

	// Only declarations need the rest.
	uint32_t alignment;
	uint64_t data_size; // without the padding at its end
	enum tail_padding tail_padding;
	bool has_vtable, is_empty;
	bool has_unknown_size;			  // it is empty, and may be C's or C++'s
	VEC(const struct layout *) empty_classes; // those that lie at its start, itself too
};

void layout_free(struct layout *layout);

struct composite;

// Fills in the layout for a program with pointers of this size. It returns -ENOENT, and says
// nothing, if the struct is declared but not defined. It reports any other failure.
typedef int composite_completer(const struct composite *composite, uint8_t pointer_size,
				struct layout *layout);

struct composite {
	struct type type;
	char *name; // with its namespaces and template arguments, but no "struct"; or NULL
	bool is_union;
	composite_completer *complete;
	void *context; // these two are the completer's
	uint64_t key;
	struct completion {
		enum { COMPLETION_NOT_TRIED, COMPLETION_RUNNING, COMPLETION_DONE } state;
		int error;
		char *flaw; // why a declaration gives no layout, with its file and line; or NULL
		struct layout layout;
	} completions[2]; // for pointers of 4 and of 8 bytes
};

// Copies the name.
struct composite *composite_add(type_pool *pool, const char *name, bool is_union,
				composite_completer *complete, void *context, uint64_t key);
// Stands for a type that is known only by a name such as "struct item", "enum op" or "Item". The
// type checker looks that up at each site.
const struct type *type_named(type_pool *pool, const char *name);
bool type_is_only_named(const struct type *type);
// Frees what it holds, for type_pool_free.
void composite_release(struct composite *composite);
// Copies the member's name.
void layout_add_member(struct layout *layout, const char *name, struct member member);

static inline struct composite *composite_of(const struct type *type)
{
	return (struct composite *)type;
}

// The name without any "struct ", "union " or "enum " before it.
const char *type_name_without_keyword(const char *name);

// The members of a TYPE_STRUCT. It fails as the completer does.
int type_layout(const struct type *type, uint8_t pointer_size, const struct layout **layout);
// The size of any type, in bytes. It fails likewise.
int64_t type_measure(const struct type *type, uint8_t pointer_size);
