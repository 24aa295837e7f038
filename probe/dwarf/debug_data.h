// The DWARF of one ELF file, wherever it is kept: in the file, in a separate debug file, or on a
// debuginfod server, and partly in a dwz file.
#pragma once

#include "elf/image.h"

#include <elfutils/libdw.h>
#include <signal.h>

// Sections that no use needs are neither read nor inflated.
enum debug_use { DEBUG_USE_VARIABLES = 1, DEBUG_USE_LINES = 2 };

struct debug_unit_range {
	struct address_range range;
	Dwarf_Die die;
};

// A file with DWARF.
struct dwarf_file {
	Elf *elf;
	size_t size;
	Dwarf *dwarf;
	VEC(struct section *) sections;
	struct section *entries; // .debug_info

	// How far units.c has checked the units.
	const Elf_Data *abbreviations;
	Dwarf_Off checked_to, types_checked_to;
	size_t checked_count;
	bool is_checking_types, has_checked_all; // the first is for .debug_types
	uint64_t abbreviation_count;
};

// A zeroed one may be closed.
struct debug_data {
	struct dwarf_file own, shared; // the second is the dwz file, if there is one
	char *path;		       // of the program or library, for messages
	char *complaint; // about a debug file that was found but cannot be used; or NULL
	unsigned int lost_page_count; // see debug_data_on_bus_error
	bool has_unit_ranges, has_split_units;
	VEC(struct debug_unit_range) unit_ranges;
};

// `fd` is the program or library, and `root` is as for debug_file_search. Neither is used after the
// call. It returns -ENOENT, and says nothing, if there is no DWARF. It reports any other failure.
// Whatever it returns, debug_data_close must follow.
int debug_data_open(struct debug_data *data, int fd, const char *path, int root, unsigned int uses);
void debug_data_close(struct debug_data *data);

// Says that the DWARF is damaged, and returns -EBADMSG. With NULL, it gives libdw's last error.
int debug_data_refuse(const struct debug_data *data, const char *why);

// This must be the handler of SIGBUS, and no thread that reads DWARF may block that signal. It
// inflates a part of a compressed section. If a mapped file has been cut short, it puts a page of
// zeros there.
void debug_data_on_bus_error(int number, siginfo_t *info, void *context);
// Reports and returns an error if a file has been cut short since the data was opened, or if a
// section has turned out to be damaged.
int debug_data_check(const struct debug_data *data);
