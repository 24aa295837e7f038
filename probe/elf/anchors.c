#include "elf/anchors.h"

#include <unistd.h>

struct page {
	uint64_t start, size;
	uint64_t *anchors; // for each two bytes of the page; not 0 where a semaphore is
};

// Where the earlier writable segments stop using the page. lld's padding at their end is of no use
// to them, but .bss.rel.ro, which has the constants copied from libraries, may run past the page.
static uint64_t end_of_alias(const struct image *image, uint64_t semaphore)
{
	GElf_Shdr copies = { 0 };
	uint64_t end = 0;

	gelf_getshdr(image_section(image->elf, ".bss.rel.ro"), &copies);
	vec_each(segment, &image->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
		    segment->p_offset + segment->p_filesz > semaphore)
			continue;
		end = MAX(end, segment->p_offset + segment->p_filesz);
		if (copies.sh_addr - segment->p_vaddr < segment->p_memsz)
			end = MAX(end, segment_offset(segment, copies.sh_addr + copies.sh_size));
	}
	return end;
}

// The kernel decodes what it replaces. It takes two zero bytes on x86, and on arm64 an aligned word
// whose top byte is zero.
static bool is_fit(const struct image *image, const uint8_t *bytes, ssize_t length, ssize_t at)
{
	if (image->header.e_machine == EM_AARCH64)
		return at % 4 == 0 && at + 4 <= length && !bytes[at + 3];
	return at + 2 <= length && !bytes[at] && !bytes[at + 1];
}

// A semaphore's own place is best: an exec may raise the alias there, and disarming restores it.
static void hand_out_places(const struct image *image, const struct page *page, uint64_t unused)
{
	uint8_t *bytes = xcalloc(1, page->size);
	ssize_t length = pread(image->fd, bytes, page->size, (off_t)page->start);
	ssize_t first = (ssize_t)MIN(MAX(unused, page->start) - page->start, page->size);
	ssize_t spare = first + first % 2;

	for (ssize_t at = 0; at < (ssize_t)page->size; at += 2) {
		if (!page->anchors[at / 2])
			continue;
		if (at >= first && is_fit(image, bytes, length, at)) {
			page->anchors[at / 2] = page->start + at;
			continue;
		}
		while (spare < length &&
		       (page->anchors[spare / 2] || !is_fit(image, bytes, length, spare)))
			spare += 2;
		page->anchors[at / 2] = spare < length ? page->start + spare : 0;
		spare += 2;
	}
	free(bytes);
}

static bool is_in(const struct page *page, const struct usdt_site *site)
{
	return site->semaphore_is_aliased && site->semaphore_offset - page->start < page->size;
}

// The choice depends on the file alone, as the kernel refuses tracers that disagree.
void anchors_place(const struct image *image, struct usdt_site *sites, size_t count)
{
	struct page page = { .size = getpagesize() };

	for (; count && !sites->semaphore_is_aliased; count--)
		sites++;
	if (!count)
		return;
	page.start = sites->semaphore_offset - sites->semaphore_offset % page.size;
	page.anchors = xcalloc(page.size / 2, sizeof *page.anchors);
	for (struct usdt_site *site = sites; site < sites + count; site++)
		if (is_in(&page, site))
			page.anchors[(site->semaphore_offset - page.start) / 2] = 1;
	hand_out_places(image, &page, end_of_alias(image, sites->semaphore_offset));
	for (struct usdt_site *site = sites; site < sites + count; site++)
		if (is_in(&page, site))
			site->anchor_offset =
				page.anchors[(site->semaphore_offset - page.start) / 2];
	free(page.anchors);
}
