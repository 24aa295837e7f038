#include "stack/module_image.h"

#include "elf/debug_file.h"
#include "elf/image.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum { READ_SIZE_MAX = 1 << 30 };

// libdw reads and inflates every DWARF section that it sees, which can be gigabytes, but passes
// over SHT_NOBITS. Only our copy of the headers changes. Returns whether there is a .debug_frame.
static bool hide_needless_sections(Elf *elf)
{
	bool has_debug_frame = false;
	size_t names = SHN_UNDEF;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL;
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
		const char *name = elf_strptr(elf, names, header.sh_name);
		const char *debug = name ? strstr(name, "debug_") : NULL;

		if (header.sh_size > READ_SIZE_MAX ||
		    (debug && strcmp(debug, "debug_frame") != 0)) {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		} else if (debug && header.sh_type != SHT_NOBITS) {
			has_debug_frame = true;
		}
	}
	return has_debug_frame;
}

static void read_debug_frame(struct module_image *image, Elf *elf)
{
	if (!hide_needless_sections(elf) || image->dwarf)
		return;
	image->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	image->debug_frame = dwarf_getcfi(image->dwarf);
}

static bool read_code_and_cfi(struct module_image *image, uint64_t file_size)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	image->arch = gelf_getehdr(image->elf, &header) ? arch_of(&header) : NULL;
	if (!image->arch)
		return false;
	for (int i = 0; i < header.e_phnum && gelf_getphdr(image->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			vec_push(&image->segments, segment);
	read_debug_frame(image, image->elf);
	// Without sections, libdw reads the whole file.
	if (elf_nextscn(image->elf, NULL) ? image_section(image->elf, ".eh_frame") != NULL
					  : file_size <= READ_SIZE_MAX)
		image->eh_frame = dwarf_getcfi_elf(image->elf);
	return true;
}

// The table in .gnu_debugdata has only the functions that .dynsym lacks.
static void read_functions(struct module_image *image, const char *path, int root)
{
	AUTO_CLOSE int fd = -1;
	bool is_packed;

	image->has_own_table = functions_read(&image->functions, image->elf, SHT_SYMTAB);
	if (image->has_own_table && image->debug_frame)
		return;
	fd = debug_file_open(image->elf, path, root);
	if ((is_packed = fd < 0 && !image->has_own_table))
		fd = debug_file_unpack(image->elf);
	if (fd >= 0)
		image->debug_elf = elf_begin(fd, ELF_C_READ, NULL);
	if (image->debug_elf)
		read_debug_frame(image, image->debug_elf);
	if (!image->has_own_table) {
		image->has_debug_table =
			functions_read(&image->functions, image->debug_elf, SHT_SYMTAB);
		if ((image->has_dynamic_table = is_packed || !image->has_debug_table))
			functions_read(&image->functions, image->elf, SHT_DYNSYM);
	}
	elf_cntl(image->debug_elf, ELF_C_FDDONE);
}

// Files are read and not mapped: a mapping raises SIGBUS when its file is truncated.
void module_image_read(struct module_image *image, int fd, const char *path, int root)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	image->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (read_code_and_cfi(image, status.st_size))
		read_functions(image, path, root);
	elf_cntl(image->elf, ELF_C_FDDONE);
}

void module_image_read_vdso(struct module_image *image)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;

	if (!header)
		return;
	size = header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr));
	image->memory = xmemdup(header, size);
	image->elf = elf_memory(image->memory, size);
	if (read_code_and_cfi(image, size))
		image->has_dynamic_table =
			functions_read(&image->functions, image->elf, SHT_DYNSYM);
}

void module_image_free(struct module_image *image)
{
	dwarf_cfi_end(image->eh_frame);
	dwarf_end(image->dwarf);
	elf_end(image->debug_elf);
	elf_end(image->elf);
	free(image->memory);
	vec_free(&image->segments);
	vec_free(&image->functions);
	vec_free(&image->variables);
}

bool module_image_address(const struct module_image *image, uint64_t offset, uint64_t *address)
{
	vec_each(segment, &image->segments) {
		if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool module_image_offset(const struct module_image *image, uint64_t address, uint64_t *offset)
{
	vec_each(segment, &image->segments) {
		if (address - segment->p_vaddr < segment->p_memsz) {
			*offset = segment_offset(segment, address);
			return true;
		}
	}
	return false;
}

// A mapping starts at a page, and so may start before its segment.
bool module_image_bias(const struct module_image *image, uint64_t start, uint64_t end,
		       uint64_t offset, uint64_t *bias)
{
	vec_each(segment, &image->segments) {
		if (segment->p_flags & PF_X && segment->p_offset < offset + (end - start) &&
		    offset < segment->p_offset + segment->p_filesz) {
			*bias = start - offset + segment->p_offset - segment->p_vaddr;
			return true;
		}
	}
	return false;
}

static const char *function_at(const struct module_image *image, uint64_t address)
{
	const struct function *function = functions_find(&image->functions, address);

	return function ? function->name : NULL;
}

struct frame_rule *module_image_describe(const struct module_image *image, uint64_t address,
					 const char **symbol)
{
	// A signal handler returns to the first byte of its trampoline, which no call precedes.
	const char *next_symbol = function_at(image, address + 1);
	const char *trampoline = image->arch->signal_trampoline;
	struct frame_rule *rule;

	if (trampoline && next_symbol && strcmp(next_symbol, trampoline) == 0)
		rule = cfi_rule_for_trampoline(image->arch);
	else if (!(rule = cfi_rule_at(image->eh_frame, address, image->arch)))
		rule = cfi_rule_at(image->debug_frame, address, image->arch);
	*symbol = rule && rule->is_signal ? next_symbol : function_at(image, address);
	return rule;
}

// libelf still has the tables that it has read.
static const function_list *variables_of(struct module_image *image)
{
	if (image->has_variables)
		return &image->variables;
	image->has_variables = true;
	if (image->has_own_table)
		functions_read_variables(&image->variables, image->elf, SHT_SYMTAB);
	if (image->has_debug_table)
		functions_read_variables(&image->variables, image->debug_elf, SHT_SYMTAB);
	if (image->has_dynamic_table)
		functions_read_variables(&image->variables, image->elf, SHT_DYNSYM);
	return &image->variables;
}

const struct function *module_image_symbol(struct module_image *image, uint64_t address)
{
	return functions_find(&image->functions, address)
		       ?: functions_find(variables_of(image), address);
}

uint64_t module_image_find_variable(struct module_image *image, const char *name)
{
	const function_list *variables = variables_of(image);
	size_t length = strlen(name);

	// A version may follow the name.
	vec_each(variable, variables)
		if (strncmp(variable->name, name, length) == 0 &&
		    (!variable->name[length] || variable->name[length] == '@'))
			return variable->start;
	return 0;
}
