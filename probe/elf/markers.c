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

uint32_t fingerprint_of(const uint8_t *code)
{
	uint32_t fingerprint = FINGERPRINT_START;

	for (int i = 0; i < FINGERPRINT_BYTES; i++)
		fingerprint = fingerprint_add(fingerprint, code[i]);
	return fingerprint;
}

void markers_add(struct markers *markers, const struct usdt_file *file,
		 const struct usdt_site *site, unsigned skipped)
{
	const struct image *image = usdt_file_image(file);
	struct marker marker = { .address = site->address + skipped,
				 .offset = site->offset + skipped,
				 .semaphore = kernel_raises_semaphore(site)
						      ? site->semaphore_address
						      : 0 };
	uint8_t code[FINGERPRINT_BYTES] = { 0 };

	if (pread(image->fd, code, fingerprint_size(marker.offset), (off_t)marker.offset) > 0)
		marker.fingerprint = fingerprint_of(code);
	memcpy(marker.code, code, sizeof marker.code);
	vec_push(&markers->sites, marker);
	markers_add_semaphore(markers, file, site);
	markers->has_writable_code |= image_segment_at(image, site->address, 1, PF_W) != NULL;
	vec_each(segment, &image->segments) {
		if (segment->p_type != PT_LOAD || !segment->p_filesz)
			continue;
		markers->last_address = segment->p_vaddr + segment->p_filesz - 1;
		markers->last_offset = segment->p_offset + segment->p_filesz - 1;
	}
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
