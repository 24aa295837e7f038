#include "elf/markers.h"

#include "elf/image.h"

#include <string.h>

struct export
{
	uint64_t address;
	char *name;
};

typedef __typeof__(((struct markers *)NULL)->exports) export_list;

// The variables of a semaphore's size that another file can bind to.
static void read_exports(Elf *elf, export_list *exports)
{
	Elf_Scn *section = image_section_of_type(elf, SHT_DYNSYM);
	Elf_Data *data = image_section_data(section);
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(section, &header))
		return;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name;

		if (symbol.st_size == sizeof(uint16_t) && symbol.st_shndx != SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
		    GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT &&
		    (name = elf_strptr(elf, header.sh_link, symbol.st_name)))
			vec_push(exports, (struct export){ symbol.st_value, xstrdup(name) });
	}
}

static void free_exports(export_list *exports)
{
	vec_each(export, exports)
		free(export->name);
	vec_free(exports);
}

bool kernel_raises_semaphore(const struct usdt_site *site)
{
	return site->semaphore_offset && !site->semaphore_is_aliased;
}

static int compare_markers(const void *left, const void *right)
{
	const struct marker *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

void markers_sort(struct markers *markers)
{
	struct marker *kept = markers->sites.items;

	if (!kept)
		return;
	qsort(kept, markers->sites.count, sizeof *kept, compare_markers);
	vec_each(marker, &markers->sites)
		if (marker->address == kept->address)
			kept->semaphore = kept->semaphore ?: marker->semaphore;
		else
			*++kept = *marker;
	markers->sites.count = kept + 1 - markers->sites.items;
}

const struct marker *markers_find(const struct markers *markers, uint64_t address)
{
	return bsearch(&(struct marker){ .address = address }, markers->sites.items,
		       markers->sites.count, sizeof(struct marker), compare_markers);
}

// Another tracer may have armed some instructions that we have not. Padding that is all breakpoints
// must not pass for code.
// target/jumps.h says which bytes of an instruction a patch may change.
static bool may_be_patch_behind(const struct markers *markers, const struct marker *marker,
				size_t at)
{
	static const size_t indexes[] = { 0, 1, 4 };

	for (size_t i = 0; markers->jump_tag && i < LENGTH(indexes); i++)
		if (at > indexes[i] && markers_find(markers, marker->address + at - indexes[i]))
			return true;
	return false;
}

bool marker_has_code(const struct markers *markers, const struct marker *marker,
		     const struct code_excerpt *code)
{
	enum { FOREIGN_BREAKPOINTS_MAX = 3 };
	size_t foreign = 0;

	for (size_t i = 0; i < FINGERPRINT_UNITS; i++) {
		if (code->units[i] == marker->code.units[i] ||
		    may_be_patch_behind(markers, marker, i))
			continue;
		if (code->units[i] != BREAKPOINT_CODE ||
		    i * BREAKPOINT_SIZE >= fingerprint_size(marker->offset))
			return false;
		foreign += !markers_find(markers, marker->address + i * BREAKPOINT_SIZE);
	}
	return foreign <= MIN(FOREIGN_BREAKPOINTS_MAX, FINGERPRINT_UNITS / 2);
}

static void add_marker(struct markers *markers, const struct image *image, struct marker marker)
{
	if (pread(image->fd, &marker.code, fingerprint_size(marker.offset), (off_t)marker.offset) <
	    0)
		marker.code = (struct code_excerpt){ 0 };
	vec_push(&markers->sites, marker);
	markers->has_writable_code |= image_segment_at(image, marker.address, 1, PF_W) != NULL;
	vec_each(segment, &image->segments) {
		if (segment->p_type != PT_LOAD || !segment->p_filesz)
			continue;
		markers->last_address = segment->p_vaddr + segment->p_filesz - 1;
		markers->last_offset = segment->p_offset + segment->p_filesz - 1;
	}
}

void markers_add(struct markers *markers, const struct usdt_file *file,
		 const struct usdt_site *site, int64_t distance)
{
	add_marker(markers, usdt_file_image(file),
		   (struct marker){ .address = site->address + distance,
				    .offset = site->offset + distance,
				    .semaphore = kernel_raises_semaphore(site)
							 ? site->semaphore_address
							 : 0 });
	markers_add_semaphore(markers, file, site);
}

void markers_add_instruction(struct markers *markers, const struct image *image, uint64_t address)
{
	add_marker(markers, image,
		   (struct marker){ .address = address,
				    .offset = segment_offset(
					    image_segment_at(image, address, 1, PF_X), address) });
}

void markers_add_semaphore(struct markers *markers, const struct usdt_file *file,
			   const struct usdt_site *site)
{
	const struct image *image = usdt_file_image(file);
	struct manual_semaphore semaphore = { .address = site->semaphore_address,
					      .is_raised_by_kernel =
						      kernel_raises_semaphore(site) };

	if (!site->semaphore_address)
		return;
	vec_each(known, &markers->semaphores)
		if (known->address == site->semaphore_address)
			return;
	// The dynamic linker looks in the program first, so only a library's symbols can be
	// overridden.
	if (!markers->has_read_exports && !image_segment_of_type(image, PT_INTERP))
		read_exports(image->elf, &markers->exports);
	markers->has_read_exports = true;
	vec_each(export, &markers->exports)
		if (export->address == site->semaphore_address && !semaphore.exported_name)
			semaphore.exported_name = xstrdup(export->name);
	if (semaphore.exported_name || !semaphore.is_raised_by_kernel)
		vec_push(&markers->semaphores, semaphore);
}

void markers_free(struct markers *markers)
{
	vec_each(semaphore, &markers->semaphores)
		free(semaphore->exported_name);
	vec_free(&markers->semaphores);
	vec_free(&markers->sites);
	free_exports(&markers->exports);
	*markers = (struct markers){ 0 };
}

bool program_semaphore_distance(int fd, const char *name, uint64_t *distance)
{
	export_list exports = { 0 };
	struct diag_message why;
	struct image image;
	bool is_found = false;

	if (diag_captured(&why, image_open(&image, fd)) == 0)
		read_exports(image.elf, &exports);
	vec_each(export, &exports) {
		if (strcmp(export->name, name) == 0) {
			*distance = export->address - image.header.e_entry;
			is_found = true;
		}
	}
	free_exports(&exports);
	image_close(&image);
	return is_found;
}
