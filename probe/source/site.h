// A site of any source, with its arguments named and typed.
#pragma once

#include "bpf/record.h"
#include "dwarf/debug_info.h"
#include "elf/usdt.h"
#include "query/type.h"

// A tracepoint has no CPU registers. This one holds the address of its record.
enum { TRACEPOINT_RECORD_REGISTER = 0 };

struct argument {
	char *name; // NULL if nothing names it
	const struct type *type;
	struct operand operand;
	const struct location
		*location; // where debug data puts it, in place of the operand; or NULL
};

struct site {
	const struct source *source;
	const char *provider, *name;
	uint64_t address; // at link time, of the instruction that is armed
	uint8_t pointer_size;
	const struct site_scope *scope;	      // NULL if the site has no names but its arguments'
	struct debug_place place;	      // for debug_scope
	const struct function_site *function; // NULL unless it is at a function in a file
	union {
		struct {
			struct search *search; // that has found it
			struct usdt_file *file;
			const struct usdt_site *note; // NULL at a function
		} usdt;
		struct {
			int id; // as perf_event_open takes it
			// The same tracepoint for 32-bit programs, if their arguments mean
			// something else.
			struct site *for_32_bit;
		} tracepoint;
	};
	const struct replayed_site *replayed; // NULL unless it is in a recording
	size_t printed_count; // there, so many of the last arguments are values of --print
	size_t argument_count;
	struct argument arguments[FIELDS_MAX];
};

// Appends an argument; there must be room. Its type is the declared one, or what the operand tells
// where that is TYPE_UNDECLARED or the operand is a float. The site keeps the pointers.
void site_add_argument(struct site *site, char *name, const struct type *declared,
		       struct operand operand);
// The index of the argument that has this name, or that this is the argN of; or -ENOENT.
int site_find_argument(const struct site *site, const char *name);
// Its name, or else argN, to free.
char *site_argument_name(const struct site *site, size_t index);
// The arguments as a signature, to free. Undeclared ones get the note's type and their number.
char *site_declarations(const struct site *site);
