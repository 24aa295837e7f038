// What an ELF file's DWARF and symbols say of its variables, types and functions. Nothing is read
// until it is asked for. All that these functions return lasts as long as the debug_info.
//
// A function returns -ENOENT, and says nothing, if there is no such thing or no DWARF. It reports
// any other failure.
#pragma once

#include "common/index.h"
#include "elf/usdt.h"
#include "query/type.h"

// Holds each distinct enum once for a whole run, as schemas refer to them. A zeroed one is empty.
struct debug_enumerations {
	type_pool pool;
	struct index by_content;
};

void debug_enumerations_free(struct debug_enumerations *enumerations);

// The file's debug_info, which usdt_file_free frees. `enumerations` must outlive the file.
struct debug_info *debug_info_of(struct usdt_file *file, struct debug_enumerations *enumerations);
// Opens the DWARF, to tell whether there is any.
int debug_info_open(struct debug_info *info);
// A phrase that says why the code at this address has no DWARF and what to do; NULL if it has some.
const char *debug_info_why_missing(struct debug_info *info, uint64_t address);

enum debug_place_kind {
	PLACE_WITHIN, // the function has set up its frame
	PLACE_ENTRY,  // it has only its parameters, as its caller has passed them
	PLACE_RETURN, // its parameters and locals are gone, and its result is ready
};

// A place in the code at which variables are read.
struct debug_place {
	struct debug_info *info;
	enum debug_place_kind kind;
	// At link time. For PLACE_ENTRY and PLACE_RETURN, it is the function's first instruction,
	// wherever the breakpoint is.
	uint64_t address;
	// For PLACE_WITHIN at the start of an inlined copy: its debug_inlined_copy.die. Or NULL.
	void *inlined_die;

	// What the instructions between a PLACE_ENTRY and its breakpoint have done: the bytes that
	// they have added to the stack, and a bit for each other word of pt_regs that they write.
	uint32_t stack_growth;
	uint64_t changed_registers;
	// Compilers may change how a function is called unless its symbol is global, and gcc names
	// such a clone with a suffix like ".isra.0".
	bool is_global, is_clone;
	// For a PLACE_ENTRY, it answers as prologue_find_spill does; or NULL.
	int (*find_spill)(const struct debug_place *place, int base, int64_t offset, uint8_t *size);
	const void *code;
};

struct debug_variable {
	const char *name; // NULL for a parameter that has none
	const struct type *type;
	const struct location *location; // never NULL; see dwarf/location.h
};

typedef VEC(struct debug_variable) debug_variable_list;

// As the source code at the place would find it: a local, a parameter, a member of `this` or a
// global. Failing those, it may be a local of a function into which that code is inlined, or a
// symbol, whose type is type_undeclared.
int debug_find_variable(const struct debug_place *place, const char *name,
			struct debug_variable *variable);
int debug_find_type(const struct debug_place *place, const char *name, const struct type **type);
int debug_find_enumerator(const struct debug_place *place, const char *name,
			  const struct enumerator **enumerator);
// Appends the parameters and locals that names can reach. The caller frees the list.
int debug_list_locals(const struct debug_place *place, debug_variable_list *locals);
// The type of the variables that are exactly where this operand is.
int debug_find_operand_type(const struct debug_place *place, const struct operand *operand,
			    const struct type **type);

struct debug_function {
	debug_variable_list
		parameters;	      // in the order of the declaration; the caller frees the list
	struct debug_variable result; // type_void if it has none; readable only at a PLACE_RETURN
	bool is_variadic;
};

// The function that starts at the place's address, or its inlined copy. It returns -ENOENT also for
// DWARF without types, as that of assembly code.
int debug_find_function(const struct debug_place *place, struct debug_function *function);

struct debug_inlined_copy {
	const char *name;	  // with its namespaces and classes, and without parameters
	const char *linkage_name; // as its symbol would be; NULL if the DWARF does not say
	uint64_t entry; // at link time; nothing has checked that an instruction starts there
	void *die;
};

// `wants` is asked once about each inlined function, with only the names filled in. `handler` gets
// each copy of those that are wanted, until it fails. This reads every unit.
int debug_each_inlined_copy(struct debug_info *info,
			    bool (*wants)(void *context, const struct debug_inlined_copy *function),
			    int (*handler)(void *context, const struct debug_inlined_copy *copy),
			    void *context);
