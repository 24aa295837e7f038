// The DWARF of one ELF file, wherever it is kept: in the file, in a separate debug file, or on a
// debuginfod server, and partly in a dwz file.
#pragma once

#include "dwarf/deferred_section.h"
#include "elf/image.h"

#include <elfutils/libdw.h>

// Sections that no use needs are neither read nor inflated.
enum debug_use { DEBUG_USE_VARIABLES = 1, DEBUG_USE_LINES = 2 };

struct debug_unit_range {
	struct address_range range;
	Dwarf_Die die;
};

// A zeroed one may be closed.
struct debug_data {
	Dwarf *dwarf, *shared; // the second is the dwz file's, or NULL
	Elf *elf, *shared_elf;
	struct deferred_section entries, lines, old_lists, lists; // the last two are of locations
	char *path;	 // of the program or library, for messages
	char *complaint; // about a debug file that was found but cannot be used; or NULL
	unsigned int lost_page_count; // see debug_data_replace_lost_page
	bool has_unit_ranges, has_split_units;
	VEC(struct debug_unit_range) unit_ranges;
};

// `fd` is the program or library, and `root` is as for debug_file_search. Neither is used after the
// call. It returns -ENOENT, and says nothing, if there is no DWARF. It reports any other failure.
// Whatever it returns, debug_data_close must follow.
int debug_data_open(struct debug_data *data, int fd, const char *path, int root, unsigned int uses);
void debug_data_close(struct debug_data *data);

// Finds the compilation unit with the code at this link-time address. Units of split DWARF are
// passed over: libdw would open the files that they name, which the target's owner chooses.
bool debug_data_unit_at(struct debug_data *data, uint64_t address, Dwarf_Die *unit);

// With DEBUG_USE_VARIABLES, these must come before libdw reads any lines, or an attribute that may
// be a location list.
void debug_data_need_lines(struct debug_data *data);
void debug_data_need_location(struct debug_data *data, Dwarf_Attribute *attribute);

// Says that the DWARF is damaged, and returns -EBADMSG. With NULL, it gives libdw's last error.
int debug_data_refuse(const struct debug_data *data, const char *why);

// Files are mapped, so that only the pages in use are read. If one is cut short meanwhile, reading
// it raises SIGBUS. The signal's handler calls this with the address, to put a page of zeros there.
bool debug_data_replace_lost_page(void *address);
// Reports and returns an error if that has happened since the data was opened, or if a deferred
// section has turned out to be damaged.
int debug_data_check(const struct debug_data *data);
