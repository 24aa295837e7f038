#include "elf/usdt.h"

#include "elf/grammar.h"
#include "elf/image.h"
#include "elf/symbols.h"

#include <string.h>

#define NOTE_SECTION ".note.stapsdt"
#define NOTE_OWNER "stapsdt"

enum { NOTE_TYPE = 3, X86_NOP = 0x90, X86_PAGE_SIZE = 4096, NOTES_SIZE_MAX = 64 << 20 };

struct usdt_reader {
	struct image image;
	struct symbols *symbols;
	uint64_t notes_size;
	VEC(struct usdt_site) sites;
	VEC(struct usdt_name) dropped;
	uint64_t base;		// of .stapsdt.base, or 0
	bool keeps_dead_notes;	// the linker does not drop a note with its code
	enum x86_syntax syntax; // of the first note that shows it
};

struct note {
	uint64_t address, base, semaphore;
	char *provider, *name, *operands;
};

static uint64_t take_address(const struct usdt_file *file, char **at)
{
	bool is_big_endian = file->reader->image.header.e_ident[EI_DATA] == ELFDATA2MSB;
	const uint8_t *bytes = (const uint8_t *)*at;
	uint64_t value = 0;

	for (size_t i = 0; i < file->pointer_size; i++)
		value = value << 8 | bytes[is_big_endian ? i : file->pointer_size - 1 - i];
	*at += file->pointer_size;
	return value;
}

static char *take_string(char **at, const char *end)
{
	char *start = *at, *last = memchr(start, '\0', end - start);

	if (!last)
		return NULL;
	*at = last + 1;
	return start;
}

static bool decode_note(const struct usdt_file *file, char *at, size_t size, struct note *note)
{
	const char *end = at + size;

	if (size < 3U * file->pointer_size)
		return false;
	note->address = take_address(file, &at);
	note->base = take_address(file, &at);
	note->semaphore = take_address(file, &at);
	note->provider = take_string(&at, end);
	note->name = take_string(&at, end);
	// Some writers leave out an empty list of operands.
	note->operands = at == end ? at - 1 : take_string(&at, end);
	return note->name && note->operands;
}

// Prelinking moves the sections, but not the addresses in the notes.
static void adjust_to_base(const struct usdt_file *file, struct note *note)
{
	uint64_t mask = file->pointer_size == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t base = file->reader->base;

	if (!base || !note->base || !note->address)
		return;
	note->address = (note->address + base - note->base) & mask;
	if (note->semaphore)
		note->semaphore = (note->semaphore + base - note->base) & mask;
}

static void locate_semaphore(const struct image *image, struct usdt_site *site, uint64_t address)
{
	const GElf_Phdr *own = image_segment_at(image, address, sizeof(uint16_t), PF_W);
	uint64_t page_size = getpagesize();

	vec_each(segment, &image->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    segment->p_memsz >= sizeof(uint16_t) &&
		    address - segment->p_vaddr <= segment->p_memsz - sizeof(uint16_t))
			site->semaphore_address = address;
	if (!own || segment_offset(own, address) % sizeof(uint16_t)) {
		site->semaphore_is_unreachable = true;
		return;
	}
	site->semaphore_offset = segment_offset(own, address);

	uint64_t page = site->semaphore_offset / page_size;
	for (size_t i = 0; i < image->segments.count; i++) {
		const GElf_Phdr *other = &image->segments.items[i];

		if (other->p_type == PT_LOAD && other->p_flags & PF_W && other->p_filesz &&
		    other->p_vaddr < own->p_vaddr && other->p_offset / page_size <= page &&
		    page <= (other->p_offset + other->p_filesz - 1) / page_size)
			site->semaphore_is_aliased = true;
	}
}

// When a linker discards a site's code but keeps its note, the note's address becomes 0, -1, or the
// site's offset in the discarded section. That offset may happen to lie in other code, so the site
// counts only if a nop is there.
static void add_site(struct usdt_file *file, const struct note *note)
{
	struct usdt_reader *reader = file->reader;
	const GElf_Phdr *segment = image_segment_at(&reader->image, note->address, 1, PF_X);
	struct usdt_site site = { .provider = note->provider,
				  .name = note->name,
				  .address = note->address };

	if (segment)
		site.offset = segment_offset(segment, note->address);
	if (!note->address || !segment || !image_is_code(&reader->image, note->address) ||
	    (reader->keeps_dead_notes && usdt_site_code(file, &site) == SITE_NOT_A_NOP)) {
		vec_push(&reader->dropped, (struct usdt_name){ note->provider, note->name });
		return;
	}
	if (note->semaphore)
		locate_semaphore(&reader->image, &site, note->semaphore);
	operands_split(note->operands, &site);
	if (reader->syntax == X86_SYNTAX_UNKNOWN)
		reader->syntax = x86_syntax_of(&site);
	vec_push(&reader->sites, site);
}

static int read_section(struct usdt_file *file, Elf_Scn *section)
{
	size_t owner, description;
	GElf_Shdr section_header = { 0 };
	GElf_Nhdr header;
	struct note note;

	if (gelf_getshdr(section, &section_header) && !section_header.sh_size)
		return 0;
	if (section_header.sh_size > NOTES_SIZE_MAX - file->reader->notes_size)
		return diag_error(EFBIG, "it has more than %d MiB of probe notes",
				  NOTES_SIZE_MAX >> 20);
	file->reader->notes_size += section_header.sh_size;

	Elf_Data *data = image_section_data(section);
	if (!data)
		return diag_error(EBADMSG, "its section " NOTE_SECTION " cannot be read");

	char *bytes = data->d_buf;
	for (size_t at = 0, next; at < data->d_size; at = next) {
		next = gelf_getnote(data, at, &header, &owner, &description);
		if (next && (header.n_type != NOTE_TYPE || header.n_namesz != sizeof NOTE_OWNER ||
			     memcmp(bytes + owner, NOTE_OWNER, sizeof NOTE_OWNER) != 0))
			continue;
		if (!next || !decode_note(file, bytes + description, header.n_descsz, &note))
			return diag_error(
				EBADMSG, "the note at byte %zu of " NOTE_SECTION " is damaged", at);
		adjust_to_base(file, &note);
		add_site(file, &note);
	}
	return 0;
}

static int compare_identity(const struct usdt_site *a, const struct usdt_site *b)
{
	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return strcmp(a->name, b->name) ?: strcmp(a->provider, b->provider);
}

static int compare_identity_then_order(const void *left, const void *right)
{
	const struct usdt_site *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_identity(a, b) ?: (a > b) - (a < b);
}

// Identical code folding leaves several notes on one nop. The folded functions had the same code,
// but their notes may still differ, for example in a constant operand.
static void merge_folded_sites(struct usdt_file *file)
{
	struct usdt_reader *reader = file->reader;
	struct usdt_site **order = xcalloc(reader->sites.count, sizeof *order), *first = NULL;

	for (size_t i = 0; i < reader->sites.count; i++)
		order[i] = &reader->sites.items[i];
	qsort(order, reader->sites.count, sizeof *order, compare_identity_then_order);
	for (size_t i = 0; i < reader->sites.count; i++) {
		if (!first || compare_identity(first, order[i])) {
			first = order[i];
			continue;
		}
		for (size_t n = 0; n < first->operand_count; n++)
			if (strcmp(first->operand_texts[n], order[i]->operand_texts[n] ?: "") != 0)
				first->disputed_operands |= 1U << n;
		order[i]->name = NULL;
	}
	free(order);
	file->sites = reader->sites.items;
	vec_each(site, &reader->sites)
		if (site->name)
			file->sites[file->site_count++] = *site;
}

static int read_notes(struct usdt_file *file)
{
	struct usdt_reader *reader = file->reader;
	struct image *image = &reader->image;
	Elf_Scn *section = image_section(image->elf, NOTE_SECTION);
	int error;

	file->machine = image->header.e_machine;
	file->pointer_size = image->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	if (!section)
		return 0;
	error = image_read_layout(image);
	if (error)
		return error;
	reader->base = image_section_address(image, ".stapsdt.base");
	reader->keeps_dead_notes = machine_is_known(file->machine) &&
				   (!reader->base || image->is_from_gold || image->is_from_lld);
	for (; section; section = image_next_section(image->elf, section, NOTE_SECTION))
		if ((error = read_section(file, section)))
			return error;
	merge_folded_sites(file);
	file->dropped = reader->dropped.items;
	file->dropped_count = reader->dropped.count;
	file->is_debug_data = !image->code.count;
	return 0;
}

int usdt_file_read(struct usdt_file *file, int fd, const char *path, int root)
{
	struct usdt_reader *reader = xcalloc(1, sizeof *reader);
	int error = image_open(&reader->image, fd);

	*file = (struct usdt_file){ .path = xstrdup(path), .root = root, .reader = reader };
	reader->symbols = symbols_new(&reader->image, path, root);
	error = error ?: read_notes(file);
	if (error)
		usdt_file_free(file);
	return error;
}

void usdt_file_free(struct usdt_file *file)
{
	if (file->debug_info)
		file->free_debug_info(file->debug_info);
	free(file->path);
	if (file->reader) {
		symbols_free(file->reader->symbols);
		image_close(&file->reader->image);
		vec_free(&file->reader->sites);
		vec_free(&file->reader->dropped);
		free(file->reader);
	}
	*file = (struct usdt_file){ 0 };
}

void usdt_site_operands(struct usdt_file *file, const struct usdt_site *site,
			struct operand operands[USDT_OPERANDS_MAX])
{
	const struct operand_context context = {
		.machine = file->machine,
		.pointer_size = file->pointer_size,
		.site_address = site->address,
		.syntax = x86_syntax_of(site) ?: file->reader->syntax,
		.is_from_gcc = file->reader->image.is_from_gcc,
		.resolve = symbols_resolve,
		.symbols = file->reader->symbols,
		.image = &file->reader->image,
	};

	for (size_t i = 0; i < site->operand_count; i++) {
		operand_parse(&operands[i], site->operand_texts[i], &context);
		if (site->disputed_operands & 1U << i)
			operand_give_up(&operands[i],
					"the linker folded functions that differ in it into one");
	}
}

enum site_code usdt_site_code(const struct usdt_file *file, const struct usdt_site *site)
{
	static const uint8_t arm64_nop[] = { 0x1f, 0x20, 0x03, 0xd5 };
	static const uint8_t nop5[] = { 0x0f, 0x1f, 0x44, 0, 0 };
	static const uint8_t nop10[] = { 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0 };
	uint8_t code[1 + sizeof nop10];

	memset(code, 0xff, sizeof code);
	if (!machine_is_known(file->machine) ||
	    pread(file->reader->image.fd, code, sizeof code, site->offset) <= 0)
		return SITE_NOT_A_NOP;
	if (file->machine == EM_AARCH64)
		return site->offset % 4 || memcmp(code, arm64_nop, sizeof arm64_nop) != 0
			       ? SITE_NOT_A_NOP
			       : SITE_NOP;
	if (!memcmp(code, nop5, sizeof nop5))
		return SITE_NOP5;
	if (code[0] != X86_NOP)
		return SITE_NOT_A_NOP;
	if (file->pointer_size == 8 && !memcmp(code + 1, nop10, sizeof nop10) &&
	    (site->offset + 1) % X86_PAGE_SIZE + sizeof nop10 <= X86_PAGE_SIZE)
		return SITE_WIDE_NOP;
	return SITE_NOP;
}

const struct image *usdt_file_image(const struct usdt_file *file)
{
	return &file->reader->image;
}

struct symbols *usdt_file_symbols(const struct usdt_file *file)
{
	return file->reader->symbols;
}

bool usdt_file_is_native(const struct usdt_file *file)
{
	if (file->reader->image.header.e_ident[EI_DATA] != ELFDATA2LSB)
		return false;
#if defined(__x86_64__)
	return file->machine == EM_X86_64 || file->machine == EM_386;
#elif defined(__aarch64__)
	return file->machine == EM_AARCH64;
#else
	return false;
#endif
}
