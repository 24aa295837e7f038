#include "dwarf/debug_data.h"

#include "dwarf/section.h"
#include "elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// Real DWARF shrinks to about a third. These keep a small file from taking gigabytes.
enum {
	INFLATION_MAX = 64,
	INFLATED_SIZE_ALWAYS_ALLOWED = 16 << 20
}; // libdw makes a hundred bytes of each byte of a line table, and likewise of .debug_aranges.
   // Those
// are a small part of any real file.
enum { TABLE_PER_FILE_BYTE_MAX = 8, TABLE_SIZE_ALWAYS_ALLOWED = 1 << 20 };
// Each section has a name of its own, except in a file that is not linked.
enum { SECTIONS_MAX = 32 };

static atomic_uint lost_page_count;

static bool replace_lost_page(void *address)
{
	size_t size = getpagesize();

	lost_page_count++;
	return mmap((char *)address - (uintptr_t)address % size, size, PROT_READ,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void debug_data_on_bus_error(int number, siginfo_t *info, void *context)
{
	int cause = errno;

	(void)context;
	if (info->si_code != BUS_ADRERR ||
	    (!section_supply_chunk(info->si_addr) && !replace_lost_page(info->si_addr))) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = cause;
}

static bool has_damaged_section(const struct dwarf_file *file)
{
	vec_each(section, &file->sections)
		if (section_is_damaged(*section))
			return true;
	return false;
}

int debug_data_check(const struct debug_data *data)
{
	if (has_damaged_section(&data->own) || has_damaged_section(&data->shared))
		return debug_data_refuse(data, "a section is cut short, or cannot be inflated");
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

static bool is_possible_size(const struct dwarf_file *file, const GElf_Shdr *header,
			     const char *name, uint64_t inflated_size)
{
	if (!strcmp(name, "line") || !strcmp(name, "aranges"))
		return inflated_size <=
		       TABLE_SIZE_ALWAYS_ALLOWED + TABLE_PER_FILE_BYTE_MAX * file->size;
	return inflated_size <= INFLATED_SIZE_ALWAYS_ALLOWED ||
	       inflated_size / INFLATION_MAX <= MIN(header->sh_size, file->size);
}

// libdw would inflate all of it, with no limit, and would take a failure for a missing section.
// The old .zdebug sections are left to it.
static int open_section(struct debug_data *data, struct dwarf_file *file, Elf_Scn *scn,
			const GElf_Shdr *header, const char *name, int fd)
{
	bool is_gnu_style = name[1] == 'z';
	GElf_Chdr compression = { .ch_size =
					  is_gnu_style ? dwelf_scn_gnu_compressed_size(scn) : 0 };
	struct section *section;

	if (header->sh_flags & SHF_COMPRESSED && !gelf_getchdr(scn, &compression))
		return debug_data_refuse(data, elf_errmsg(-1));
	if (!is_possible_size(file, header, strchr(name, '_') + 1, compression.ch_size))
		return debug_data_refuse(data, "a compressed section has an impossible size");
	if (!(section = section_open(file->elf, scn, fd)))
		return debug_data_refuse(data, "a section is compressed in an unknown way");
	vec_push(&file->sections, section);
	return debug_data_check(data);
}

// libdw passes over SHT_NOBITS, so that type hides a section in our copy of the headers. The link
// to a dwz file is hidden too, or libdw would open whatever it names.
static int open_sections(struct debug_data *data, struct dwarf_file *file, int fd,
			 unsigned int uses)
{
	size_t names = SHN_UNDEF;
	GElf_Shdr header;
	int error;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *scn = NULL;
	     (scn = elf_nextscn(file->elf, scn)) && gelf_getshdr(scn, &header);) {
		const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
		bool is_gnu_style = !strncmp(name, ".zdebug_", strlen(".zdebug_"));

		if (!strstr(name, "debug") || header.sh_type == SHT_NOBITS)
			continue;
		if ((!is_gnu_style && strncmp(name, ".debug_", strlen(".debug_")) != 0) ||
		    !is_needed(strchr(name, '_') + 1, uses)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(scn, &header);
			continue;
		}
		if (file->sections.count == SECTIONS_MAX)
			return debug_data_refuse(data, "it has too many sections");
		if ((error = open_section(data, file, scn, &header, name, fd)))
			return error;
		if (!strcmp(name, ".debug_info"))
			file->entries = file->sections.items[file->sections.count - 1];
	}
	return 0;
}

static void map_file(struct dwarf_file *file, int fd)
{
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	elf_cntl(file->elf, ELF_C_FDREAD);
	elf_rawfile(file->elf, &file->size);
}

static int begin_dwarf(struct debug_data *data, struct dwarf_file *file, int fd, unsigned int uses)
{
	int error = open_sections(data, file, fd, uses);

	if (error)
		return error;
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return file->dwarf ? 0 : debug_data_refuse(data, NULL);
}

static void close_file(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	vec_each(section, &file->sections)
		section_close(*section);
	vec_free(&file->sections);
	elf_end(file->elf);
}

static int report_download(const struct debug_data *data)
{
	return diag_error(EINPROGRESS, "debuginfod has not yet sent the debug data of %s",
			  data->path);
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
		error = fd == -EINPROGRESS
				? report_download(data)
				: diag_error(ENODATA,
					     "the debug data of %s needs the dwz file %.*s: %s",
					     data->path, (int)MIN(link->d_size, PATH_MAX),
					     (const char *)link->d_buf,
					     complaint ?: "that is missing; install it");
		free(complaint);
		return error;
	}
	free(complaint);
	map_file(&data->shared, fd);
	return begin_dwarf(data, &data->shared, fd, uses);
}

static int read_dwarf(struct debug_data *data, int fd, int root, unsigned int uses)
{
	const Elf_Data *link;
	int error;

	map_file(&data->own, fd);
	link = image_section_data(image_section(data->own.elf, ".gnu_debugaltlink"));
	if ((link && (error = open_dwz_file(data, link, fd, root, uses))) ||
	    (error = begin_dwarf(data, &data->own, fd, uses)))
		return error;
	if (data->shared.dwarf)
		dwarf_setalt(data->own.dwarf, data->shared.dwarf);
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
	if (separate == -EINPROGRESS)
		return report_download(data);
	elf = separate < 0 ? NULL : elf_begin(separate, ELF_C_READ, NULL);

	bool has_separate = debug_file_has_dwarf(elf);
	elf_end(elf);
	return has_separate ? read_dwarf(data, separate, root, uses) : -ENOENT;
}

void debug_data_close(struct debug_data *data)
{
	close_file(&data->own);
	close_file(&data->shared);
	vec_free(&data->unit_ranges);
	free(data->complaint);
	free(data->path);
	*data = (struct debug_data){ 0 };
}
