#include "dwarf/debug_data.h"

#include "dwarf/die.h"
#include "elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// Real DWARF shrinks to about a third. These keep a small file from taking gigabytes.
enum { INFLATION_MAX = 64, INFLATED_SIZE_ALWAYS_ALLOWED = 16 << 20 };
enum { UNIT_RANGES_MAX = 1 << 24 };

static atomic_uint lost_page_count;

bool debug_data_replace_lost_page(void *address)
{
	size_t size = getpagesize();

	lost_page_count++;
	return mmap((char *)address - (uintptr_t)address % size, size, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

int debug_data_check(const struct debug_data *data)
{
	if (data->entries.is_damaged || data->lines.is_damaged || data->old_lists.is_damaged ||
	    data->lists.is_damaged)
		return debug_data_refuse(data, "a compressed section cannot be inflated");
	if (data->lost_page_count == lost_page_count)
		return 0;
	return diag_error(ESTALE, "the debug data of %s was rewritten while it was read; try again",
			  data->path);
}

int debug_data_refuse(const struct debug_data *data, const char *why)
{
	return diag_error(EBADMSG, "the debug data of %s is damaged: %s; build or install it again",
			  data->path, why ?: dwarf_errmsg(-1));
}

void debug_data_need_lines(struct debug_data *data)
{
	deferred_section_need(&data->lines, 0, UINT64_MAX);
}

// A list does not state its length. The end of one that is longer than this counts as missing.
void debug_data_need_location(struct debug_data *data, Dwarf_Attribute *attribute)
{
	enum { LIST_SIZE_MAX = 1 << 20 };
	Dwarf_Half version;
	Dwarf_Block block;
	Dwarf_Word offset;

	if (!dwarf_formblock(attribute, &block) ||
	    dwarf_cu_info(attribute->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL))
		return;

	struct deferred_section *lists = version < 5 ? &data->old_lists : &data->lists;
	if (!lists->data)
		return;
	lists->data->d_size = lists->size; // libdw checks the offset against it
	if (attribute->form == DW_FORM_sec_offset && !dwarf_formudata(attribute, &offset))
		deferred_section_need(lists, offset, offset + LIST_SIZE_MAX);
	else
		deferred_section_need(lists, 0, UINT64_MAX);
}

static struct deferred_section *deferred_by_name(struct debug_data *data, const char *name,
						 unsigned int uses)
{
	if (!strcmp(name, ".debug_info"))
		return &data->entries;
	if (!(uses & DEBUG_USE_VARIABLES))
		return NULL;
	return !strcmp(name, ".debug_line")	  ? &data->lines
	       : !strcmp(name, ".debug_loc")	  ? &data->old_lists
	       : !strcmp(name, ".debug_loclists") ? &data->lists
						  : NULL;
}

// `name` is what follows ".debug_".
static bool is_needed(const char *name, unsigned int uses)
{
	enum { ANY = DEBUG_USE_VARIABLES | DEBUG_USE_LINES };
	static const struct {
		const char *name;
		unsigned int uses;
	} sections[] = {
		{ "info", ANY },
		{ "abbrev", ANY },
		{ "str", ANY },
		{ "str_offsets", ANY },
		{ "line_str", ANY },
		{ "addr", ANY },
		{ "aranges", ANY },
		{ "ranges", ANY },
		{ "rnglists", ANY },
		{ "line", DEBUG_USE_LINES },
		{ "types", DEBUG_USE_VARIABLES },
		{ "loc", DEBUG_USE_VARIABLES },
		{ "loclists", DEBUG_USE_VARIABLES },
		{ "frame", DEBUG_USE_VARIABLES },
	};

	for (size_t i = 0; i < LENGTH(sections); i++)
		if (!strcmp(sections[i].name, name))
			return sections[i].uses & uses;
	return false;
}

// Gives back the pages of a section's compressed form.
static void release_pages(Elf *elf, const GElf_Shdr *header)
{
	size_t page = getpagesize(), file_size;
	uintptr_t file = (uintptr_t)elf_rawfile(elf, &file_size);
	uintptr_t start = roundup(file + header->sh_offset, page);
	uintptr_t end = (file + header->sh_offset + header->sh_size) / page * page;

	if (file && file <= start && start < end && end <= file + file_size)
		madvise((void *)start, end - start, MADV_DONTNEED);
}

// libdw would do this itself, but with no limit, and would take a failure for a missing section.
static int inflate_section(struct debug_data *data, Elf *elf, Elf_Scn *section,
			   const GElf_Shdr *header, struct deferred_section *deferred)
{
	bool is_gnu_style = !(header->sh_flags & SHF_COMPRESSED);
	ssize_t size = is_gnu_style ? dwelf_scn_gnu_compressed_size(section) : -1;
	GElf_Chdr compression = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = size };

	if (!is_gnu_style && !gelf_getchdr(section, &compression))
		return debug_data_refuse(data, elf_errmsg(-1));
	if (compression.ch_size > INFLATED_SIZE_ALWAYS_ALLOWED &&
	    compression.ch_size / INFLATION_MAX > header->sh_size)
		return debug_data_refuse(data, "a compressed section has an impossible size");
	if (is_gnu_style)
		return 0;
	if (deferred && deferred_section_open(deferred, elf, section)) {
		// libdw may read any entry at any time.
		if (deferred == &data->entries) {
			deferred_section_need(deferred, 0, UINT64_MAX);
			release_pages(elf, header);
		}
		return debug_data_check(data);
	}
	if (elf_compress(section, 0, 0) >= 0) {
		release_pages(elf, header);
		return 0;
	}
	if (compression.ch_type == ELFCOMPRESS_ZLIB)
		return debug_data_refuse(data, elf_errmsg(-1));
	return diag_error(
		ENOTSUP,
		"this libelf cannot inflate the debug data of %s; run 'objcopy --decompress-debug-sections' on the file that has it",
		data->path);
}

// libdw passes over SHT_NOBITS, so that type hides a section in our copy of the headers. The link
// to a dwz file is hidden too, or libdw would open whatever it names.
static int prepare_sections(struct debug_data *data, Elf *elf, unsigned int uses)
{
	size_t names = SHN_UNDEF;
	GElf_Shdr header;
	int error = 0;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL;
	     !error && (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		bool is_gnu_style = !strncmp(name, ".zdebug_", strlen(".zdebug_"));

		if (!strstr(name, "debug") || header.sh_type == SHT_NOBITS)
			continue;
		if ((!is_gnu_style && strncmp(name, ".debug_", strlen(".debug_")) != 0) ||
		    !is_needed(strchr(name, '_') + 1, uses)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (is_gnu_style || header.sh_flags & SHF_COMPRESSED) {
			error = inflate_section(
				data, elf, section, &header,
				elf == data->elf ? deferred_by_name(data, name, uses) : NULL);
		}
	}
	return error;
}

static Elf *map_file(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	elf_cntl(elf, ELF_C_FDREAD);
	return elf;
}

// A relative link starts from the folder of the file that has it, which /proc names.
static int open_dwz_file(struct debug_data *data, const Elf_Data *link, int linking_fd, int root,
			 unsigned int uses)
{
	char name[32], path[PATH_MAX] = "";
	char *complaint = NULL;
	int error;

	snprintf(name, sizeof name, "/proc/self/fd/%d", linking_fd);
	if (readlink(name, path, sizeof path - 1) < 0)
		return diag_errno("cannot read %s: %m", name);

	AUTO_CLOSE int fd = debug_file_search_dwz(link, path, root, &complaint);
	if (fd < 0) {
		error = diag_error(ENODATA, "the debug data of %s needs the dwz file %.*s: %s",
				   data->path, (int)MIN(link->d_size, PATH_MAX),
				   (const char *)link->d_buf,
				   complaint ?: "that is missing; install it");
		free(complaint);
		return error;
	}
	free(complaint);
	data->shared_elf = map_file(fd);
	if ((error = prepare_sections(data, data->shared_elf, uses)))
		return error;
	data->shared = dwarf_begin_elf(data->shared_elf, DWARF_C_READ, NULL);
	return data->shared ? 0 : debug_data_refuse(data, NULL);
}

static int read_dwarf(struct debug_data *data, int fd, int root, unsigned int uses)
{
	const Elf_Data *link;
	int error;

	data->elf = map_file(fd);
	link = image_section_data(image_section(data->elf, ".gnu_debugaltlink"));
	if ((link && (error = open_dwz_file(data, link, fd, root, uses))) ||
	    (error = prepare_sections(data, data->elf, uses)))
		return error;
	if (!(data->dwarf = dwarf_begin_elf(data->elf, DWARF_C_READ, NULL)))
		return debug_data_refuse(data, NULL);
	if (data->shared)
		dwarf_setalt(data->dwarf, data->shared);
	return 0;
}

int debug_data_open(struct debug_data *data, int fd, const char *path, int root, unsigned int uses)
{
	*data = (struct debug_data){ .path = xstrdup(path), .lost_page_count = lost_page_count };
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool has_own = debug_file_has_dwarf(elf);
	AUTO_CLOSE int separate =
		elf && !has_own ? debug_file_search(elf, path, root, &data->complaint) : -1;

	elf_end(elf);
	if (has_own)
		return read_dwarf(data, fd, root, uses);
	elf = separate < 0 ? NULL : elf_begin(separate, ELF_C_READ, NULL);

	bool has_separate = debug_file_has_dwarf(elf);
	elf_end(elf);
	return has_separate ? read_dwarf(data, separate, root, uses) : -ENOENT;
}

void debug_data_close(struct debug_data *data)
{
	dwarf_end(data->dwarf);
	dwarf_end(data->shared);
	deferred_section_close(&data->entries);
	deferred_section_close(&data->lines);
	deferred_section_close(&data->old_lists);
	deferred_section_close(&data->lists);
	elf_end(data->elf);
	elf_end(data->shared_elf);
	vec_free(&data->unit_ranges);
	free(data->complaint);
	free(data->path);
	*data = (struct debug_data){ 0 };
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

static void read_unit_ranges(struct debug_data *data)
{
	size_t count = 0;
	Dwarf_Die unit;

	data->has_unit_ranges = true;
	for (Dwarf_CU *cursor = NULL;
	     !dwarf_get_units(data->dwarf, cursor, &cursor, NULL, NULL, &unit, NULL);) {
		struct die_ranges ranges = { .die = &unit };

		while (is_plain_unit(data, &unit) && ++count < UNIT_RANGES_MAX &&
		       die_next_range(&ranges))
			vec_push(&data->unit_ranges,
				 (struct debug_unit_range){ ranges.range, unit });
	}
	vec_sort_ranges(&data->unit_ranges);
}

// clang writes no .debug_aranges, so that table may leave units out.
bool debug_data_unit_at(struct debug_data *data, uint64_t address, Dwarf_Die *unit)
{
	Dwarf_Aranges *table;
	Dwarf_Off offset;

	if (!data->dwarf)
		return false;
	if (!dwarf_getaranges(data->dwarf, &table, NULL) &&
	    !dwarf_getarangeinfo(dwarf_getarange_addr(table, address), NULL, NULL, &offset) &&
	    dwarf_offdie(data->dwarf, offset, unit) && is_plain_unit(data, unit) &&
	    die_covers(unit, address))
		return true;
	if (!data->has_unit_ranges)
		read_unit_ranges(data);

	const struct debug_unit_range *found = vec_find_range(&data->unit_ranges, address);
	if (found)
		*unit = found->die;
	return found;
}
