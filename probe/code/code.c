#include "code/code.h"

#include "code/references.h"
#include "code/unwind_extents.h"

#include <dwarf.h>
#include <string.h>

enum { CODE_SIZE_MAX = 1 << 30 };

const struct instruction_set *instruction_set_of(const struct image *image)
{
	const GElf_Ehdr *header = &image->header;

	if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	return header->e_machine == EM_X86_64	 ? &instruction_set_x86_64
	       : header->e_machine == EM_AARCH64 ? &instruction_set_arm64
						 : NULL;
}

static int read_bytes(struct code *code)
{
	const struct image *image = code->image;

	vec_each(section, &image->code) {
		code->span.start = image->code.items->start;
		if (section->size > CODE_SIZE_MAX ||
		    section->start - code->span.start > CODE_SIZE_MAX)
			return diag_error(EFBIG, "its code spans more than 1 GiB");
		code->span.size =
			MAX(code->span.size, section->start + section->size - code->span.start);
	}
	code->bytes = xcalloc(code->span.size + sizeof(uint64_t), 1);
	vec_each(section, &image->code) {
		const GElf_Phdr *segment =
			image_segment_at(image, section->start, section->size, PF_X);

		if (!segment ||
		    pread(image->fd, code->bytes + (section->start - code->span.start),
			  section->size,
			  (off_t)segment_offset(segment, section->start)) != (ssize_t)section->size)
			return diag_error(EBADMSG, "its code is not where its headers say");
	}
	return 0;
}

// How many extents start at or before the address.
static size_t count_up_to(const extent_list *extents, uint64_t address)
{
	size_t low = 0, high = extents->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (extents->items[middle].range.start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct extent *find(const extent_list *extents, uint64_t address)
{
	size_t count = count_up_to(extents, address);

	return count && range_has(extents->items[count - 1].range, address)
		       ? &extents->items[count - 1]
		       : NULL;
}

// Keeps the largest of those with one start, and none that is not within a section of code.
static void sort_extents(const struct code *code, extent_list *extents)
{
	size_t kept = 0;

	vec_sort_ranges(extents);
	vec_each(extent, extents) {
		const struct address_range *section =
			vec_find_range(&code->image->code, extent->range.start);
		struct extent *last = kept ? &extents->items[kept - 1] : NULL;

		if (!section ||
		    extent->range.size > section->start + section->size - extent->range.start)
			continue;
		if (last && last->range.start == extent->range.start)
			last->range.size = MAX(last->range.size, extent->range.size);
		else
			extents->items[kept++] = *extent;
	}
	extents->count = kept;
}

// A property is a type, a size and its data, and is aligned to 8 bytes.
static bool allows_shadow_stack(const struct image *image)
{
	const Elf_Data *note = image_section_data(image_section(image->elf, ".note.gnu.property"));
	uint32_t property[3];

	for (size_t at = 0;
	     image->header.e_machine == EM_X86_64 && note && at + sizeof property <= note->d_size;
	     at += sizeof(uint64_t)) {
		memcpy(property, (const char *)note->d_buf + at, sizeof property);
		if (property[0] == GNU_PROPERTY_X86_FEATURE_1_AND)
			return property[2] & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
	}
	return false;
}

int code_open(struct code *code, const struct image *image, const struct function_symbols *symbols)
{
	*code = (struct code){ .image = image,
			       .set = instruction_set_of(image),
			       .go_code = symbols->go_code };
	vec_each(symbol, &symbols->list)
		vec_push(&code->by_symbol,
			 (struct extent){ .range = symbol->range, .is_exact = true });
	unwind_extents_read(&code->by_unwind_table, image);
	sort_extents(code, &code->by_symbol);
	sort_extents(code, &code->by_unwind_table);
	vec_each(extent, &code->by_symbol) {
		const struct extent *unwound = find(&code->by_unwind_table, extent->range.start);

		extent->is_unwound = unwound;
		extent->has_landing_pads = unwound && unwound->has_landing_pads;
	}
	code->may_have_shadow_stack = allows_shadow_stack(image);
	if (code->by_unwind_table.count)
		code->cfi = dwarf_getcfi_elf(image->elf);
	return code->set->prepare() ?: read_bytes(code);
}

static void free_extents(extent_list *extents)
{
	vec_each(extent, extents)
		free(extent->marks);
	vec_free(extents);
}

void code_close(struct code *code)
{
	references_free(code->references);
	dwarf_cfi_end(code->cfi);
	free_extents(&code->by_symbol);
	free_extents(&code->by_unwind_table);
	free(code->bytes);
}

bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction)
{
	const struct address_range *section = vec_find_range(&code->image->code, address);

	if (!section || !code->set->decode(instruction, code->bytes + (address - code->span.start),
					   section->start + section->size - address, address))
		return false;
	// A call that the kernel makes for the program is missing from its shadow stack.
	if (instruction->flow == FLOW_CALL && code->may_have_shadow_stack)
		instruction->can_be_armed = instruction->is_emulated = false;
	return true;
}

struct extent *code_extent_at(const struct code *code, uint64_t address)
{
	return find(&code->by_symbol, address) ?: find(&code->by_unwind_table, address);
}

static uint64_t next_start(const extent_list *extents, uint64_t address, uint64_t limit)
{
	size_t count = count_up_to(extents, address);

	return count < extents->count ? MIN(extents->items[count].range.start, limit) : limit;
}

struct extent code_extent_from(const struct code *code, uint64_t address)
{
	const struct address_range *section = vec_find_range(&code->image->code, address);
	const struct extent *known = code_extent_at(code, address);
	uint64_t end = section ? section->start + section->size : address;

	if (known)
		return *known;
	end = next_start(&code->by_symbol, address,
			 next_start(&code->by_unwind_table, address, end));
	return (struct extent){ .range = { address, end - address } };
}

bool code_has_frame(const struct code *code, uint64_t address)
{
	Dwarf_Frame *frame;
	Dwarf_Op *cfa;
	size_t count;
	bool has_frame;

	if (!code->cfi || dwarf_cfi_addrframe(code->cfi, address, &frame))
		return false;
	has_frame = !dwarf_frame_cfa(frame, &cfa, &count) && count &&
		    (count > 1 || cfa->atom != DW_OP_bregx ||
		     cfa->number != code->set->dwarf_stack_register ||
		     cfa->number2 != (Dwarf_Word)pushed_by_call(code->set));
	free(frame);
	return has_frame;
}

struct address_range code_section_at(const struct code *code, uint64_t address, const char *prefix)
{
	Elf *elf = code->image->elf;
	size_t names = SHN_UNDEF;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && address - header.sh_addr < header.sh_size &&
		    !strncmp(elf_strptr(elf, names, header.sh_name) ?: "", prefix, strlen(prefix)))
			return (struct address_range){ header.sh_addr, header.sh_size };
	return (struct address_range){ 0 };
}
