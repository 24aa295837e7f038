// Small steps through DWARF's tree of entries, which take bounded time on damaged data.
#pragma once

#include "dwarf/debug_data.h"

#include <dwarf.h>

// Of the abstract origins and declarations that one entry has behind it.
enum { DIE_ORIGINS_MAX = 16 };
// Heavily inlined C++ and Rust nest about a hundred entries deep.
enum { DIE_DEPTH_MAX = 512 };

enum { WALK_ON, WALK_INTO, WALK_STOP };

// Returns one of those, or a negative errno. The children of the walk's parent have depth 0.
typedef int die_visitor(void *context, Dwarf_Die *die, unsigned int depth);
// Visits the children of `parent` in order. Returns WALK_STOP if the visitor has, or 0. It reports
// damage, and passes on the visitor's errors.
int die_walk(const struct debug_data *data, Dwarf_Die *parent, die_visitor *visit, void *context);

struct die_ranges {
	Dwarf_Die *die; // the rest starts as zero
	struct address_range range;
	ptrdiff_t next;
	Dwarf_Addr base;
};

// Steps through an entry's code. It leaves out what the linker has discarded.
bool die_next_range(struct die_ranges *ranges);
bool die_covers(Dwarf_Die *die, uint64_t address);
// Any number of entries can name one long list of ranges. So a loop over entries notes how many
// this thread has read so far, and checks that they do not outgrow the file. die_walk does that
// itself.
uint64_t die_ranges_read(void);
int die_check_ranges_read(const struct debug_data *data, uint64_t before);

// These three look in the entry, and then in its abstract origin or its declaration. `target` may
// be `die`.
bool die_follow(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target);
const char *die_text(Dwarf_Die *die, unsigned int attribute);
uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise);

// This looks in the entry alone.
bool die_has_flag(Dwarf_Die *die, unsigned int attribute);
// The attribute that refers to its abstract origin or its declaration, or NULL.
Dwarf_Attribute *die_origin_link(Dwarf_Die *die, Dwarf_Attribute *link);
// Replaces the entry by the last of its abstract origins and declarations, if it has any.
void die_find_origin(Dwarf_Die *die);
const char *die_linkage_name(Dwarf_Die *die);
// The first instruction of a function or of an inlined copy.
bool die_find_entry(Dwarf_Die *die, uint64_t *entry);
// The path of the source file that declares it, or NULL.
const char *die_declaring_file(Dwarf_Die *die);

static inline bool tag_is_composite(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}
