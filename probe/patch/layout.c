#include "patch/layout.h"

#include "common/hash.h"

#include <string.h>
#include <sys/resource.h>

#define MIB (1ULL << 20)
// A null pointer with an offset must still fault.
#define LOWEST_ADDRESS MIB
#define HIGHEST_ADDRESS 0x7ffffffff000ULL
#define HEAP_ROOM (8 * MIB)
// The kernel keeps this much free for a stack, whatever its limit is.
#define STACK_ROOM_MIN (128 * MIB)
#define THUNK_REACH (1024 * MIB)

// A process that keeps loading a library at new addresses must not grow without end.
enum { ANONYMOUS_CODE_MAPPINGS_MAX = 8192, SEARCHED_PAGES_MAX = 64 };

struct layout_page {
	uint64_t address;
	enum page_kind kind; // PAGE_FOREIGN if it is not to be had
	bool is_mapped, is_changed;
	UT_hash_handle hh;
	uint64_t words[PATCH_PAGE / sizeof(uint64_t)];
};

bool page_is_blank(const void *page, enum page_kind kind)
{
	for (size_t i = 0; i < PATCH_PAGE / sizeof(uint64_t); i++)
		if (((const uint64_t *)page)[i] != PAGE_STAMP + kind)
			return false;
	return true;
}

static uint64_t start_of_heap(pid_t thread)
{
	enum { FIELDS_BEHIND_NAME = 45 };
	char *stat = read_process_file(thread, "stat", NULL);
	const char *field = stat ? strrchr(stat, ')') : NULL;
	uint64_t start;

	for (int i = 0; field && i < FIELDS_BEHIND_NAME; i++)
		field = strchr(field + 1, ' ');
	start = field ? strtoull(field, NULL, 10) : 0;
	free(stat);
	return start;
}

static bool is_anonymous_code(const struct mapping *mapping)
{
	return mapping->is_executable && !mapping->is_writable && !mapping->is_shared &&
	       !mapping->inode && !*mapping->path;
}

void layout_open(struct layout *layout, const struct space *space, bool may_map)
{
	struct rlimit stack = { RLIM_INFINITY, RLIM_INFINITY };
	uint64_t heap = start_of_heap(space->maps.thread), heap_end = heap, previous_end = 0;
	size_t code_mappings = 0;

	*layout = (struct layout){ .space = space };
	prlimit(space->maps.thread, RLIMIT_STACK, NULL, &stack);
	vec_each(mapping, &space->maps.mappings) {
		if (!strcmp(mapping->path, "[heap]"))
			heap_end = MAX(heap_end, mapping->end);
		if (!strcmp(mapping->path, "[stack]")) {
			uint64_t size =
				MIN(MAX(stack.rlim_cur, STACK_ROOM_MIN), mapping->end - MIB) + MIB;

			layout->stack_room = (struct address_range){ mapping->end - size, size };
			// With no limit, the stack may take all down to the next mapping.
			if (stack.rlim_cur == RLIM_INFINITY)
				layout->stack_room =
					(struct address_range){ previous_end,
								mapping->end - previous_end };
		}
		code_mappings += is_anonymous_code(mapping);
		previous_end = mapping->end;
	}
	layout->heap_room = (struct address_range){ heap, heap_end - heap + HEAP_ROOM };
	layout->may_map = may_map && code_mappings < ANONYMOUS_CODE_MAPPINGS_MAX;
}

void layout_close(struct layout *layout)
{
	HASH_FREE_ALL(layout->pages, free);
	vec_free(&layout->thunk_pages);
	vec_free(&layout->requests);
	vec_free(&layout->distances);
}

static bool is_free(const struct layout *layout, uint64_t page)
{
	return layout->may_map && page >= LOWEST_ADDRESS && page < HIGHEST_ADDRESS &&
	       !space_mapping_at(layout->space, page) &&
	       page - layout->heap_room.start >= layout->heap_room.size &&
	       page - layout->stack_room.start >= layout->stack_room.size;
}

static enum page_kind kind_by_stamp(const struct layout_page *page)
{
	for (size_t i = 0; i < LENGTH(page->words); i++)
		if (page->words[i] - PAGE_STAMP == PAGE_PADS ||
		    page->words[i] - PAGE_STAMP == PAGE_THUNKS)
			return page->words[i] - PAGE_STAMP;
	return PAGE_FOREIGN;
}

// A free page gets its kind when it is first used. NULL stands for a page that is surely foreign.
static struct layout_page *page_at(struct layout *layout, uint64_t address)
{
	const struct mapping *mapping = space_mapping_at(layout->space, address);
	struct layout_page *page;

	address -= address % PATCH_PAGE;
	if (mapping ? !is_anonymous_code(mapping) : !is_free(layout, address))
		return NULL;
	HASH_FIND(hh, layout->pages, &address, sizeof address, page);
	if (page)
		return page;
	page = xcalloc(1, sizeof *page);
	page->address = address;
	page->is_mapped = mapping;
	if (mapping && space_read(layout->space, address, page->words, sizeof page->words))
		page->kind = kind_by_stamp(page);
	HASH_ADD(hh, layout->pages, address, sizeof address, page);
	if (page->kind == PAGE_THUNKS)
		vec_push(&layout->thunk_pages, page);
	return page;
}

static bool is_unused(const struct layout_page *page)
{
	return page && !page->is_mapped && page->kind == PAGE_FOREIGN;
}

static void use_page(struct layout *layout, struct layout_page *page, enum page_kind kind)
{
	if (!is_unused(page))
		return;
	page->kind = kind;
	for (size_t i = 0; i < LENGTH(page->words); i++)
		page->words[i] = PAGE_STAMP + kind;
	vec_push(&layout->requests, page_request(page->address, 1, kind));
	if (kind == PAGE_THUNKS)
		vec_push(&layout->thunk_pages, page);
}

static uint8_t *byte_in(struct layout_page *page, uint64_t address)
{
	return (uint8_t *)page->words + address % PATCH_PAGE;
}

// With `code`, the pad must also be blank, or have that already.
static bool pad_fits(struct layout *layout, uint64_t pad, const uint8_t *code)
{
	bool is_blank = true, is_same = code;

	for (size_t i = 0; i < JUMP_SIZE; i++) {
		struct layout_page *page = page_at(layout, pad + i);
		uint8_t stamp = (uint8_t)((PAGE_STAMP + PAGE_PADS) >> (pad + i) % 8 * 8);

		if (!is_unused(page) && (!page || page->kind != PAGE_PADS))
			return false;
		is_blank &= is_unused(page) || *byte_in(page, pad + i) == stamp;
		is_same = is_same && *byte_in(page, pad + i) == code[i];
	}
	return !code || is_blank || is_same;
}

// With 0 for `thunk`, this asks only about the pages.
static bool pads_fit(struct layout *layout, uint64_t site, uint64_t thunk)
{
	vec_each(distance, &layout->distances) {
		uint64_t pad = site + JUMP_SIZE + *distance;
		uint8_t code[JUMP_SIZE];

		for (const int32_t *other = layout->distances.items; other < distance; other++)
			if (llabs((long long)*other - *distance) < JUMP_SIZE)
				return false;
		if ((thunk && !jump_write(code, pad, thunk)) ||
		    !pad_fits(layout, pad, thunk ? code : NULL))
			return false;
	}
	return true;
}

// Sets the layout's distances. A long jump tries those below it first, where no heap grows.
static bool choose_distances(struct layout *layout, const struct patch_point *point, uint64_t site,
			     uint64_t thunk)
{
	uint32_t own;

	if (point->kind != POINT_LONG_JUMP) {
		point_distances(point, &layout->distances);
		return pads_fit(layout, site, thunk);
	}
	memcpy(&own, point->code + 1, sizeof own);
	for (uint32_t last_byte = UINT8_MAX - 1; last_byte; last_byte--) {
		layout->distances.count = 0;
		vec_push(&layout->distances, (int32_t)((own & 0xffffff) | last_byte << 24));
		if (last_byte != own >> 24 && pads_fit(layout, site, thunk))
			return true;
	}
	return false;
}

bool layout_has_room(struct layout *layout, const struct patch_point *point, uint64_t bias)
{
	return choose_distances(layout, point, bias + point->address, 0);
}

static uint64_t distance_between(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

// Thunks' pages are few, and lie beside each other or beside other mappings.
static void find_thunk_pages(struct layout *layout, uint64_t site)
{
	vec_each(mapping, &layout->space->maps.mappings) {
		if (!is_anonymous_code(mapping) ||
		    distance_between(mapping->start, site) >= THUNK_REACH)
			continue;
		for (uint64_t address = mapping->start;
		     address <
		     MIN(mapping->end, mapping->start + (uint64_t)SEARCHED_PAGES_MAX * PATCH_PAGE);
		     address += PATCH_PAGE)
			page_at(layout, address);
	}
}

static void try_page(struct layout *layout, uint64_t address, int direction, uint64_t site,
		     struct layout_page **best)
{
	struct layout_page *page = NULL;

	for (; !space_mapping_at(layout->space, address);
	     address += (int64_t)direction * PATCH_PAGE) {
		if (distance_between(address, site) >=
		    (*best ? distance_between((*best)->address, site) : THUNK_REACH))
			return;
		if (!(page = page_at(layout, address)))
			return;
		if (is_unused(page)) {
			*best = page;
			return;
		}
	}
}

static struct layout_page *nearest_free_page(struct layout *layout, uint64_t site)
{
	struct layout_page *best = NULL;

	vec_each(mapping, &layout->space->maps.mappings) {
		try_page(layout, mapping->start - PATCH_PAGE, -1, site, &best);
		try_page(layout, mapping->end, 1, site, &best);
	}
	return best;
}

// The thunk that an earlier run has made for the point, or else a blank one; or 0. A page's first
// thunk is left out, so that the page keeps a stamp.
static uint64_t place_thunk(struct layout *layout, const struct patch_point *point, uint64_t bias)
{
	uint64_t site = bias + point->address, blank = 0;
	struct layout_page *new_page;
	struct thunk wanted;

	if (!layout->thunk_pages.count)
		find_thunk_pages(layout, site);
	vec_each(page, &layout->thunk_pages) {
		for (size_t at = sizeof wanted;
		     at < PATCH_PAGE && distance_between((*page)->address, site) < THUNK_REACH;
		     at += sizeof wanted) {
			const struct thunk *there = (const void *)byte_in(*page, at);
			uint64_t address = (*page)->address + at;

			if (there->site == PAGE_STAMP + PAGE_THUNKS)
				blank = blank ?: address;
			else if (there->site == site &&
				 point_write_thunk(point, bias, address, &wanted) &&
				 !memcmp(there->rest, wanted.rest, sizeof wanted.rest))
				return address;
		}
	}
	if (blank || !(new_page = nearest_free_page(layout, site)))
		return blank;
	use_page(layout, new_page, PAGE_THUNKS);
	return new_page->address + sizeof wanted;
}

static void put(struct layout *layout, uint64_t address, const void *bytes, size_t size,
		enum page_kind kind)
{
	for (size_t i = 0; i < size; i++) {
		struct layout_page *page = page_at(layout, address + i);

		use_page(layout, page, kind);
		page->is_changed |= *byte_in(page, address + i) != ((const uint8_t *)bytes)[i];
		*byte_in(page, address + i) = ((const uint8_t *)bytes)[i];
	}
}

bool layout_add(struct layout *layout, const struct patch_point *point, uint64_t bias,
		struct thunk thunk, uint8_t *last_byte)
{
	uint64_t site = bias + point->address, place;

	if (!layout_has_room(layout, point, bias) || !(place = place_thunk(layout, point, bias)) ||
	    !point_write_thunk(point, bias, place, &thunk) ||
	    !choose_distances(layout, point, site, place))
		return false;
	put(layout, place, &thunk, sizeof thunk, PAGE_THUNKS);
	vec_each(distance, &layout->distances) {
		uint64_t pad = site + JUMP_SIZE + *distance;
		uint8_t code[JUMP_SIZE];

		jump_write(code, pad, place);
		put(layout, pad, code, sizeof code, PAGE_PADS);
		*last_byte = (uint32_t)*distance >> 24;
	}
	return true;
}

static bool write_pages(const struct layout *layout, enum page_kind kind)
{
	for (const struct layout_page *page = layout->pages; page; page = page->hh.next)
		if (page->kind == kind && page->is_changed &&
		    !space_write(layout->space, page->address, page->words, sizeof page->words))
			return false;
	return true;
}

// No pad ever leads to a thunk that is not complete.
bool layout_write(const struct layout *layout)
{
	return write_pages(layout, PAGE_THUNKS) && write_pages(layout, PAGE_PADS);
}
