#include "dwarf/die.h"

enum { RANGES_ALWAYS_ALLOWED = 1 << 22 };

static _Thread_local uint64_t ranges_read;

uint64_t die_ranges_read(void)
{
	return ranges_read;
}

int die_check_ranges_read(const struct debug_data *data, uint64_t before)
{
	return ranges_read - before > RANGES_ALWAYS_ALLOWED + data->own.size
		       ? debug_data_refuse(data, "its entries have too many ranges")
		       : 0;
}

struct walker {
	const struct debug_data *data;
	die_visitor *visit;
	void *context;
	uint64_t ranges_before;
};

// As dwarf_siblingof, given the null entry that ends the children of `die`. Without that shortcut,
// an entry would be read again for each entry around it.
static int step_past(Dwarf_Die *die, char *children_end, Dwarf_Die *next)
{
	if (!children_end)
		return dwarf_siblingof(die, next);
	if (!dwarf_die_addr_die(dwarf_cu_getdwarf(die->cu), children_end + 1, next) ||
	    next->cu != die->cu) {
		next->addr = NULL;
		return 1;
	}
	return children_end[1] == 0;
}

// Sets `end` to the null entry after the children, if it comes to one.
static int walk(const struct walker *walker, Dwarf_Die *parent, unsigned int depth, char **end)
{
	Dwarf_Die die, next = { 0 };
	int status;

	if (depth > DIE_DEPTH_MAX)
		return debug_data_refuse(walker->data, "its entries are nested too deeply");
	for (status = dwarf_child(parent, &die); !status; die = next) {
		char *children_end = NULL;

		if (dwarf_tag(&die) == DW_TAG_invalid)
			return debug_data_refuse(walker->data, NULL);

		int choice = walker->visit(walker->context, &die, depth);
		if (choice == WALK_INTO)
			choice = walk(walker, &die, depth + 1, &children_end);
		if (choice || (choice = die_check_ranges_read(walker->data, walker->ranges_before)))
			return choice;
		status = step_past(&die, children_end, &next);
		if (!status && next.addr <= die.addr)
			return debug_data_refuse(walker->data, "its entries are out of order");
	}
	*end = next.addr;
	return status < 0 ? debug_data_refuse(walker->data, NULL) : 0;
}

int die_walk(const struct debug_data *data, Dwarf_Die *parent, die_visitor *visit, void *context)
{
	return walk(&(struct walker){ data, visit, context, ranges_read }, parent, 0,
		    &(char *){ NULL });
}

// Linkers move discarded code to the address 0 or 1, or to the top of the address space.
bool die_next_range(struct die_ranges *ranges)
{
	Dwarf_Addr start, end;

	while ((ranges->next =
			dwarf_ranges(ranges->die, ranges->next, &ranges->base, &start, &end)) > 0) {
		ranges_read++;
		if (start > 1 && start < end) {
			ranges->range = (struct address_range){ start, end - start };
			return true;
		}
	}
	return false;
}

bool die_covers(Dwarf_Die *die, uint64_t address)
{
	for (struct die_ranges ranges = { .die = die }; die_next_range(&ranges);)
		if (address - ranges.range.start < ranges.range.size)
			return true;
	return false;
}

bool die_follow(Dwarf_Die *die, unsigned int attribute, Dwarf_Die *target)
{
	Dwarf_Attribute value;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), target);
}

const char *die_text(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;

	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &value));
}

uint64_t die_number(Dwarf_Die *die, unsigned int attribute, uint64_t otherwise)
{
	Dwarf_Attribute value;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number) ? otherwise
										      : number;
}

bool die_has_flag(Dwarf_Die *die, unsigned int attribute)
{
	Dwarf_Attribute value;
	bool flag;

	return !dwarf_formflag(dwarf_attr(die, attribute, &value), &flag) && flag;
}

Dwarf_Attribute *die_origin_link(Dwarf_Die *die, Dwarf_Attribute *link)
{
	return dwarf_attr(die, DW_AT_abstract_origin, link)
		       ?: dwarf_attr(die, DW_AT_specification, link);
}

void die_find_origin(Dwarf_Die *die)
{
	Dwarf_Attribute link;
	Dwarf_Die next;

	for (int i = 0;
	     i < DIE_ORIGINS_MAX && dwarf_formref_die(die_origin_link(die, &link), &next); i++)
		*die = next;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

bool die_find_entry(Dwarf_Die *die, uint64_t *entry)
{
	struct die_ranges ranges = { .die = die };
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;

	if (!dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &attribute), entry))
		return *entry > 1;
	if (!die_next_range(&ranges))
		return false;
	// In DWARF 5, the entry may be given as an offset.
	dwarf_formudata(dwarf_attr(die, DW_AT_entry_pc, &attribute), &offset);
	*entry = ranges.range.start + offset;
	return true;
}

// dwarf_decl_file takes the file 0 of DWARF 5 for none, and can fail an assertion.
const char *die_declaring_file(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}
