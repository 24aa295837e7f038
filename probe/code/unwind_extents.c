#include "code/unwind_extents.h"

#include <dwarf.h>
#include <string.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

// 0 for an encoding that compilers do not use here.
static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
	case DW_EH_PE_sdata4:
		return sizeof(uint32_t);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return sizeof(uint64_t);
	default:
		return 0;
	}
}

static uint64_t read_encoded(const uint8_t *at, uint8_t encoding)
{
	uint64_t value = 0;

	memcpy(&value, at, encoded_size(encoding));
	return (encoding & FORMAT_MASK) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
}

// Each letter of a CIE's augmentation has its data in turn. That of 'R' is what is sought.
static uint8_t address_encoding(const Dwarf_CIE *cie)
{
	size_t at = 0;

	for (const char *letter = cie->augmentation; *letter && at < cie->augmentation_data_size;
	     letter++) {
		if (*letter == 'R')
			return cie->augmentation_data[at];
		if (*letter == 'P')
			at += 1 + encoded_size(cie->augmentation_data[at]);
		at += *letter == 'L';
	}
	return DW_EH_PE_absptr;
}

void unwind_extents_read(extent_list *extents, const struct image *image)
{
	Elf_Data *data = image_section_data(image_section(image->elf, ".eh_frame"));
	uint64_t base = image_section_address(image, ".eh_frame");
	const unsigned char *ident = image->header.e_ident;
	Dwarf_CFI_Entry entry, cie;
	Dwarf_Off next, unused;

	for (Dwarf_Off at = 0; data && !dwarf_next_cfi(ident, data, true, at, &next, &entry);
	     at = next) {
		struct extent extent = { .is_exact = true, .is_unwound = true };
		uint8_t encoding;
		size_t size;

		if (dwarf_cfi_cie_p(&entry) ||
		    dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) ||
		    !dwarf_cfi_cie_p(&cie))
			continue;
		encoding = address_encoding(&cie.cie);
		size = encoded_size(encoding);
		if (!size || entry.fde.end - entry.fde.start < 2 * (ptrdiff_t)size)
			continue;
		extent.range =
			(struct address_range){ read_encoded(entry.fde.start, encoding),
						read_encoded(entry.fde.start + size, encoding) };
		if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
			extent.range.start +=
				base + (entry.fde.start - (const uint8_t *)data->d_buf);
		extent.has_landing_pads = strchr(cie.cie.augmentation, 'L');
		vec_push(extents, extent);
	}
}
