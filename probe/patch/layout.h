// Finds places in a process for pads and thunks. They are never unmapped, as a thread may stand in
// one for any length of time. A new page is filled with a stamp, by which a later run knows it and
// uses it again.
#pragma once

#include "elf/image.h"
#include "patch/borrow.h"
#include "patch/point.h"

// Where pages may be added. glibc's malloc goes on with mmap once a page stops the heap's growth.
enum freedom { MAP_NOWHERE, MAP_CLEAR_OF_HEAP, MAP_PAST_HEAP };
// The best comes last.
enum room { ROOM_NONE, ROOM_PAST_HEAP, ROOM_FREE };

struct own_range {
	uint64_t start, end;
	bool is_past_heap;
};

typedef VEC(struct own_range) own_range_list;

struct layout {
	const struct space *space;
	enum freedom freedom;
	page_request_list requests; // for the pages that it needs and the process lacks
	struct address_range heap_room, stack_room;
	struct layout_page *pages;
	VEC(struct layout_page *) thunk_pages;
	distance_list pads; // of the detour that was last chosen
};

void layout_open(struct layout *layout, const struct space *space, enum freedom freedom);
void layout_close(struct layout *layout);
// Whether the pages of all the point's pads are ours or free.
enum room layout_find_room(struct layout *layout, const struct patch_point *point, uint64_t bias);
// Chooses a detour, and places its pads and the thunk, whose data the caller gives. Returns false
// if there is no room.
bool layout_add(struct layout *layout, const struct patch_point *point, uint64_t bias,
		struct thunk thunk, struct detour *detour);
// Appends the pages that they are on, unless the list has those.
void layout_list_pages(const struct layout *layout, own_range_list *ranges);
// Writes them to the process. There must be no requests.
bool layout_write(const struct layout *layout);
// Whether each word of the page is the stamp of this kind.
bool page_is_blank(const void *page, enum page_kind kind);
