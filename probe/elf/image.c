#include "elf/image.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// Far above what linkers write, and low enough that a hostile file cannot stall us.
enum { SEGMENTS_MAX = 1024, SECTION_SIZE_MAX = 1 << 30 };

int reopen_regular_file(int handle)
{
	struct stat status;
	char path[32];
	int fd;

	if (fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
	// Without O_NONBLOCK, the holder of a lease could keep us waiting.
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int open_regular_file(int directory, const char *path)
{
	AUTO_CLOSE int handle = openat(directory, path, O_PATH | O_CLOEXEC);

	return handle < 0 ? -errno : reopen_regular_file(handle);
}

int open_regular_file_under(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root < 0)
		return open_regular_file(AT_FDCWD, path);

	AUTO_CLOSE int handle = syscall(SYS_openat2, root, path, &how, sizeof how);
	return handle < 0 ? -errno : reopen_regular_file(handle);
}

static bool lies_in_file(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset <= image->size && size <= image->size - offset;
}

static int check_headers(struct image *image)
{
	const GElf_Ehdr *header = &image->header;
	size_t count, names;

	if (!gelf_getehdr(image->elf, &image->header))
		return diag_error(EBADMSG, "its ELF header is cut short or damaged");
	if (!header->e_shoff)
		return 0;
	// libelf takes a file whose section headers are cut off for one without any.
	if (elf_getshdrnum(image->elf, &count) || !count ||
	    !lies_in_file(image, header->e_shoff, count * header->e_shentsize))
		return diag_error(EBADMSG, "it is cut short: its section headers are missing");
	if (elf_getshdrstrndx(image->elf, &names) || (names && !elf_strptr(image->elf, names, 0)))
		return diag_error(EBADMSG, "its section names are damaged");
	return 0;
}

int image_open(struct image *image, int fd)
{
	char magic[SELFMAG] = "";
	struct stat status;

	*image = (struct image){ .fd = fd };
	if (fstat(fd, &status) || pread(fd, magic, sizeof magic, 0) < 0)
		return diag_errno("it cannot be read: %m");
	if (memcmp(magic, ELFMAG, SELFMAG) != 0)
		return diag_error(ENOEXEC, "it is not an ELF file");
	image->size = status.st_size;
	elf_version(EV_CURRENT);
	// Not mapped: a file that shrinks under a mapping raises SIGBUS.
	image->elf = elf_begin(fd, ELF_C_READ, NULL);
	return check_headers(image);
}

static int read_segments(struct image *image)
{
	size_t count;

	if (elf_getphdrnum(image->elf, &count) || !count || count > SEGMENTS_MAX)
		return diag_error(EBADMSG, "its program headers are damaged");
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(image->elf, i, &segment))
			return diag_error(EBADMSG, "its program headers are damaged");
		if (segment.p_type == PT_LOAD && segment.p_filesz &&
		    !lies_in_file(image, segment.p_offset, segment.p_filesz))
			return diag_error(EBADMSG, "it is cut short: a segment ends past its end");
		vec_push(&image->segments, segment);
	}
	return 0;
}

static bool mentions(const Elf_Data *comment, const char *tool)
{
	return comment && memmem(comment->d_buf, comment->d_size, tool, strlen(tool));
}

static void read_tools(struct image *image)
{
	const Elf_Data *comment = image_section_data(image_section(image->elf, ".comment"));

	image->is_from_gcc = mentions(comment, "GCC") && !mentions(comment, "clang");
	image->is_from_gold = image_section(image->elf, ".note.gnu.gold-version");
	image->is_from_lld = mentions(comment, "LLD") || mentions(comment, "mold");
}

int image_read_layout(struct image *image)
{
	GElf_Shdr header;

	if (image->header.e_type != ET_EXEC && image->header.e_type != ET_DYN)
		return diag_error(EBADMSG, "it is not a linked program or library; "
					   "name the file that it is linked into");
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    header.sh_size && header.sh_flags & SHF_ALLOC &&
		    header.sh_flags & SHF_EXECINSTR)
			vec_push(&image->code,
				 (struct address_range){ header.sh_addr, header.sh_size });
	vec_sort_ranges(&image->code);
	read_tools(image);
	return read_segments(image);
}

void image_close(struct image *image)
{
	elf_end(image->elf);
	vec_free(&image->segments);
	vec_free(&image->code);
}

Elf_Scn *image_next_section(Elf *elf, Elf_Scn *after, const char *name)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	while ((after = elf_nextscn(elf, after)) && gelf_getshdr(after, &header))
		if (!strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return after;
	return NULL;
}

Elf_Scn *image_section(Elf *elf, const char *name)
{
	return image_next_section(elf, NULL, name);
}

Elf_Scn *image_section_of_type(Elf *elf, GElf_Word type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == type)
			return section;
	return NULL;
}

Elf_Data *image_section_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_size > SECTION_SIZE_MAX)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);
	return data && data->d_buf ? data : NULL;
}

uint64_t image_section_address(const struct image *image, const char *name)
{
	GElf_Shdr header;

	return gelf_getshdr(image_section(image->elf, name), &header) ? header.sh_addr : 0;
}

const GElf_Phdr *image_segment_of_type(const struct image *image, GElf_Word type)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *segment = &image->segments.items[i];

		if (segment->p_type == type)
			return segment;
	}
	return NULL;
}

const GElf_Phdr *image_segment_at(const struct image *image, uint64_t address, uint64_t size,
				  GElf_Word flags)
{
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *segment = &image->segments.items[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address >= segment->p_vaddr && size <= segment->p_filesz &&
		    address - segment->p_vaddr <= segment->p_filesz - size)
			return segment;
	}
	return NULL;
}

bool image_is_code(const struct image *image, uint64_t address)
{
	return vec_find_range(&image->code, address);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void ranges_sort(void *items, size_t count, size_t item_size)
{
	if (count)
		qsort(items, count, item_size, compare_ranges);
}

static int compare_address(const void *key, const void *item)
{
	const struct address_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address - range->start >= range->size;
}

void *ranges_find(void *items, size_t count, size_t item_size, uint64_t address)
{
	return count ? bsearch(&address, items, count, item_size, compare_address) : NULL;
}
