#include "patch/layout.h"

#include "common/hash.h"
#include "patch/thunk.h"

#include <string.h>
#include <sys/resource.h>

#define MIB (1ULL << 20)
// A null pointer with an offset must still fault.
#define LOWEST_ADDRESS MIB
#define HIGHEST_ADDRESS 0x7ffffffff000ULL
#define HEAP_ROOM (8 * MIB)
#define HEAP_REACH (1ULL << 40)
// The kernel keeps this much free for a stack, whatever its limit is.
#define STACK_ROOM_MIN (128 * MIB)
#define THUNK_REACH (1024 * MIB)

// A process that keeps loading a library at new addresses must not grow without end.
enum { ANONYMOUS_CODE_MAPPINGS_MAX = 8192, SEARCHED_PAGES_MAX = 64 };

struct layout_page {
	uint64_t address;
	enum page_kind kind; // PAGE_FOREIGN if it is not to be had
	bool is_mapped, is_needed, is_changed;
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

void layout_open(struct layout *layout, const struct space *space, enum freedom freedom)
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
	layout->freedom = code_mappings < ANONYMOUS_CODE_MAPPINGS_MAX ? freedom : MAP_NOWHERE;
}

void layout_close(struct layout *layout)
{
	HASH_FREE_ALL(layout->pages, free);
	vec_free(&layout->thunk_pages);
	vec_free(&layout->requests);
	vec_free(&layout->pads);
}

static bool is_free(const struct layout *layout, uint64_t page)
{
	return layout->freedom != MAP_NOWHERE && page >= LOWEST_ADDRESS && page < HIGHEST_ADDRESS &&
	       !space_mapping_at(layout->space, page) &&
	       page - layout->heap_room.start >= layout->heap_room.size &&
	       page - layout->stack_room.start >= layout->stack_room.size;
}

static bool is_past_heap(const struct layout *layout, uint64_t address)
{
	return address - layout->heap_room.start < HEAP_REACH;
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
	vec_each(distance, &layout->pads) {
		uint64_t pad = site + *distance;
		uint8_t code[JUMP_SIZE];

		for (const int64_t *other = layout->pads.items; other < distance; other++)
			if (llabs(*other - *distance) < JUMP_SIZE)
				return false;
		if ((thunk && !jump_write(code, pad, thunk)) ||
		    !pad_fits(layout, pad, thunk ? code : NULL))
			return false;
	}
	return true;
}

static bool pads_block_heap(const struct layout *layout, uint64_t site)
{
	vec_each(distance, &layout->pads)
		if (is_past_heap(layout, site + *distance) &&
		    !space_mapping_at(layout->space, site + *distance))
			return true;
	return false;
}

// Sets the layout's pads.
static enum room choose_detour(struct layout *layout, const struct patch_point *point,
			       uint64_t site, uint64_t thunk, struct detour *detour)
{
	enum room worst = layout->freedom == MAP_PAST_HEAP ? ROOM_PAST_HEAP : ROOM_FREE;

	for (enum room room = ROOM_FREE; room >= worst; room--) {
		for (unsigned number = 0; point_detour(point, number, detour); number++) {
			point_pads(point, *detour, &layout->pads);
			if ((room == ROOM_PAST_HEAP || !pads_block_heap(layout, site)) &&
			    pads_fit(layout, site, thunk))
				return room;
		}
	}
	return ROOM_NONE;
}

enum room layout_find_room(struct layout *layout, const struct patch_point *point, uint64_t bias)
{
	return choose_detour(layout, point, bias + point->address, 0, &(struct detour){ 0 });
}

static uint64_t distance_between(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

// Whether a thunk on this page would be in reach of the site and of its pads.
static bool is_in_reach(const struct layout *layout, uint64_t page, uint64_t site)
{
	vec_each(distance, &layout->pads)
		if (distance_between(page, site + *distance) > INT32_MAX - 2 * PATCH_PAGE)
			return false;
	return distance_between(page, site) < THUNK_REACH;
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
		if (!is_in_reach(layout, address, site) || is_past_heap(layout, address) ||
		    !(page = page_at(layout, address)))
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
		     at < PATCH_PAGE && is_in_reach(layout, (*page)->address, site);
		     at += sizeof wanted) {
			const struct thunk *there = (const void *)byte_in(*page, at);
			uint64_t address = (*page)->address + at;

			if (there->site == PAGE_STAMP + PAGE_THUNKS)
				blank = blank ?: address;
			else if (there->site == site &&
				 thunk_write(&wanted, address, point, bias) &&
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
		page->is_needed = true;
		page->is_changed |= *byte_in(page, address + i) != ((const uint8_t *)bytes)[i];
		*byte_in(page, address + i) = ((const uint8_t *)bytes)[i];
	}
}

bool layout_add(struct layout *layout, const struct patch_point *point, uint64_t bias,
		struct thunk thunk, struct detour *detour)
{
	uint64_t site = bias + point->address, place;

	if (!layout_find_room(layout, point, bias) || !(place = place_thunk(layout, point, bias)) ||
	    !thunk_write(&thunk, place, point, bias) ||
	    !choose_detour(layout, point, site, place, detour))
		return false;
	put(layout, place, &thunk, sizeof thunk, PAGE_THUNKS);
	vec_each(distance, &layout->pads) {
		uint64_t pad = site + *distance;
		uint8_t code[JUMP_SIZE];

		jump_write(code, pad, place);
		put(layout, pad, code, sizeof code, PAGE_PADS);
	}
	return true;
}

static bool is_listed(const own_range_list *ranges, size_t count, uint64_t address)
{
	while (count--)
		if (ranges->items[count].start == address)
			return true;
	return false;
}

void layout_list_pages(const struct layout *layout, own_range_list *ranges)
{
	size_t earlier_count = ranges->count;

	for (const struct layout_page *page = layout->pages; page; page = page->hh.next)
		if (page->is_needed && !is_listed(ranges, earlier_count, page->address))
			vec_push(ranges,
				 (struct own_range){ page->address, page->address + PATCH_PAGE,
						     page->kind == PAGE_PADS &&
							     is_past_heap(layout, page->address) });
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
