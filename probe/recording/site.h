// What a recording says of a site: its probe, and the values that each of its hits has. Sites that
// it would say the same of are one.
#pragma once

#include "bpf/record.h"
#include "elf/operand.h"
#include "query/pattern.h"
#include "recording/parts.h"

// The numbers of these two enums are in the file.
enum value_role {
	VALUE_ARGUMENT = 1,
	VALUE_PRINTED = 2, // by --print
	VALUE_STACK = 3,
	// What tells the calls of a function apart; see bpf/machine/calls.h.
	VALUE_FRAME = 4,
	VALUE_RETURN_ADDRESS = 5,
	VALUE_GOROUTINE = 6,
	VALUE_SLEEPS = 7,
	// A reader passes over the values of any other role.
};

enum value_text {
	VALUE_HAS_NO_TEXT = 0,
	VALUE_STRING = 1,    // that the number points to, up to its NUL; wide text is in UTF-8
	VALUE_COUNTED = 2,   // the same, but another argument gives its length
	VALUE_ONLY_TEXT = 3, // there is no number
};

enum { SITE_VALUES_MAX = 64, RECORDED_SITES_MAX = 1 << 16 };

struct recorded_value {
	enum value_role role;
	enum value_text text;
	char *name;	  // an argument's, or NULL; or the label of --print
	char *expression; // of --print
	const struct type *type;
	// The size and the kind of the number, and the value of a constant. It says nothing of
	// where the number was.
	struct operand operand;
	struct recorded_part *whole; // if its text is the parts of a struct or an array; else NULL
	bool is_formatted;	     // as by hex() or sym()
	bool steps_by_type; // a pointer to which 1 adds the size of its target, and not one byte
	bool is_guess;	    // nothing declares that the number points to text
	bool lacks_text;    // at some hits a guess has read none, although str() might have
};

struct recorded_site {
	enum source_kind source; // SOURCE_KINDS for one that this release does not know
	char *provider, *name;
	uint8_t pointer_size;
	bool has_filtered_starts; // a hit that fails --if is kept without its texts, to pair spans
	bool is_in_no_span;	  // the entry of a function whose return is not recorded
	// The arguments come first, and in their order.
	VEC(struct recorded_value) values;
	size_t argument_count;
};

static inline bool value_has_number(const struct recorded_value *value)
{
	return value->text != VALUE_ONLY_TEXT;
}

// The size of the code units that the value's text had in the process.
static inline uint8_t value_unit_size(const struct recorded_value *value)
{
	const struct type *target = value->type ? value->type->target : NULL;

	return target && target->kind == TYPE_CHARACTER ? target->size : 1;
}

// The index of its first value of this role, or -ENOENT.
int recorded_site_find(const struct recorded_site *site, enum value_role role);

void site_encode(struct sink *message, const struct recorded_site *site);
// NULL if the message is bad. A site that needs a later release gets the source SOURCE_KINDS.
struct recorded_site *site_decode(struct recorded_types *types, struct wire message);
// For one from site_decode.
void recorded_site_free(struct recorded_site *site);
