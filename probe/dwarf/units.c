#include "dwarf/units.h"

#include "dwarf/abbreviations.h"
#include "dwarf/die.h"
#include "dwarf/section.h"

enum { UNIT_RANGES_MAX = 1 << 22 };

// dwz and type units let many small units share one table. Even so, all units together have fewer
// abbreviations than their file has bytes. A unit takes libdw as much memory as 16 abbreviations.
enum { ABBREVIATIONS_ALWAYS_ALLOWED = 1 << 20, ABBREVIATIONS_PER_BYTE = 2, UNIT_WEIGHT = 16 };

static void pass_to(const struct dwarf_file *file, Dwarf_Off offset)
{
	if (file->entries)
		section_pass_to(file->entries, offset);
}

static int check_abbreviations(const struct debug_data *data, struct dwarf_file *file,
			       Dwarf_Off offset)
{
	int count;

	if (!file->abbreviations)
		file->abbreviations =
			elf_getdata(image_section(file->elf, ".debug_abbrev")
					    ?: image_section(file->elf, ".zdebug_abbrev"),
				    NULL);
	if ((count = abbreviations_count(file->abbreviations, offset)) < 0)
		return debug_data_refuse(data, "a table of abbreviations is too large");
	if (file->abbreviation_count >
	    ABBREVIATIONS_ALWAYS_ALLOWED + ABBREVIATIONS_PER_BYTE * file->size)
		return debug_data_refuse(data, "its units have too many abbreviations");
	file->abbreviation_count += count + UNIT_WEIGHT;
	return 0;
}

// The units of .debug_types come after those of .debug_info, as in dwarf_get_units.
static int check_next(const struct debug_data *data, struct dwarf_file *file)
{
	Dwarf_Off *offset = file->is_checking_types ? &file->types_checked_to : &file->checked_to;
	Dwarf_Off next, abbreviations;
	int status = dwarf_next_unit(file->dwarf, *offset, &next, NULL, NULL, &abbreviations, NULL,
				     NULL, file->is_checking_types ? &(uint64_t){ 0 } : NULL, NULL);

	if (status < 0)
		return debug_data_check(data) ?: debug_data_refuse(data, NULL);
	if (status) {
		if (file->entries)
			section_read_to_end(file->entries);
		file->has_checked_all = file->is_checking_types;
		file->is_checking_types = true;
		return debug_data_check(data);
	}
	if (next <= *offset)
		return debug_data_refuse(data, "a unit has an impossible length");
	if ((status = check_abbreviations(data, file, abbreviations) ?: debug_data_check(data)))
		return status;
	*offset = next;
	file->checked_count++;
	return 0;
}

static int check_file(const struct debug_data *data, struct dwarf_file *file)
{
	int error = 0;

	while (!error && file->dwarf && !file->has_checked_all) {
		pass_to(file, file->checked_to);
		error = check_next(data, file);
	}
	return error;
}

int units_check_all(struct debug_data *data)
{
	return check_file(data, &data->shared) ?: check_file(data, &data->own);
}

int units_next(struct debug_data *data, struct unit_cursor *cursor)
{
	struct dwarf_file *file = &data->own;
	int status = check_file(data, &data->shared);

	if (!cursor->count && file->entries) {
		section_pass_to(file->entries, 0);
		section_read_ahead(file->entries);
	}
	while (!status && !file->has_checked_all && file->checked_count <= cursor->count)
		status = check_next(data, file);
	if (status)
		return status;
	status = dwarf_get_units(file->dwarf, cursor->unit, &cursor->unit, NULL, &cursor->type,
				 &cursor->die, NULL);
	if (status < 0)
		return debug_data_refuse(data, NULL);
	cursor->count++;
	if (status) {
		pass_to(file, UINT64_MAX);
	} else if (cursor->die.addr && cursor->type != DW_UT_type) {
		Dwarf_Off offset = dwarf_dieoffset(&cursor->die);

		if (offset / SECTION_CHUNK_SIZE != cursor->offset / SECTION_CHUNK_SIZE)
			pass_to(file, cursor->offset);
		cursor->offset = offset;
	}
	return !status;
}

// To follow the reference, libdw would read the header of each unit on the way.
static Dwarf_Off offset_ahead(const struct dwarf_file *file, Dwarf_Attribute link)
{
	uint8_t address_size, offset_size;
	Dwarf_Half version;
	Dwarf_Word offset;

	if (link.form != DW_FORM_ref_addr || dwarf_cu_getdwarf(link.cu) != file->dwarf ||
	    dwarf_cu_info(link.cu, &version, NULL, NULL, NULL, NULL, &address_size, &offset_size))
		return 0;
	link.form =
		(version == 2 ? address_size : offset_size) == 8 ? DW_FORM_data8 : DW_FORM_data4;
	return !dwarf_formudata(&link, &offset) && offset >= file->checked_to &&
			       offset < section_size(file->entries)
		       ? offset
		       : 0;
}

Dwarf_Off units_origin_ahead(const struct debug_data *data, Dwarf_Die die, bool is_thorough)
{
	Dwarf_Attribute link;
	Dwarf_Off ahead = 0;

	for (int i = 0; data->own.entries && i < DIE_ORIGINS_MAX && die_origin_link(&die, &link);
	     i++)
		if ((ahead = offset_ahead(&data->own, link)) || !is_thorough ||
		    !dwarf_formref_die(&link, &die))
			break;
	return ahead;
}

static bool is_plain_unit(struct debug_data *data, Dwarf_Die *unit)
{
	uint8_t type;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL))
		return false;
	data->has_split_units |= type == DW_UT_skeleton;
	return type == DW_UT_compile && !dwarf_hasattr(unit, DW_AT_abstract_origin) &&
	       !dwarf_hasattr(unit, DW_AT_specification);
}

static int read_unit_ranges(struct debug_data *data)
{
	uint64_t ranges_before = die_ranges_read();
	struct unit_cursor cursor = { 0 };
	int status;

	data->unit_ranges.count = 0;
	while ((status = units_next(data, &cursor)) > 0) {
		struct die_ranges ranges = { .die = &cursor.die };

		if (cursor.die.addr && dwarf_tag(&cursor.die) == DW_TAG_invalid)
			return debug_data_refuse(data, NULL);
		while (is_plain_unit(data, &cursor.die) && die_next_range(&ranges)) {
			if (data->unit_ranges.count == UNIT_RANGES_MAX)
				return debug_data_refuse(data, "its units have too many ranges");
			vec_push(&data->unit_ranges,
				 (struct debug_unit_range){ ranges.range, cursor.die });
		}
		if ((status = die_check_ranges_read(data, ranges_before)))
			return status;
	}
	vec_sort_ranges(&data->unit_ranges);
	data->has_unit_ranges = !status;
	return status;
}

// clang writes no .debug_aranges, so that table may leave units out.
int units_find(struct debug_data *data, uint64_t address, Dwarf_Die *unit)
{
	const struct debug_unit_range *found;
	Dwarf *dwarf = data->own.dwarf;
	int error = dwarf ? units_check_all(data) : -ENOENT;
	Dwarf_Aranges *table;
	Dwarf_Off offset;

	if (error)
		return error;
	if (!dwarf_getaranges(dwarf, &table, NULL) &&
	    !dwarf_getarangeinfo(dwarf_getarange_addr(table, address), NULL, NULL, &offset) &&
	    dwarf_offdie(dwarf, offset, unit) && is_plain_unit(data, unit) &&
	    die_covers(unit, address))
		return 0;
	if (!data->has_unit_ranges && (error = read_unit_ranges(data)))
		return error;
	if (!(found = vec_find_range(&data->unit_ranges, address)))
		return -ENOENT;
	*unit = found->die;
	return 0;
}
