// Finds places in a process for pads and thunks. They are never unmapped, as a thread may stand in
// one for any length of time. A new page is filled with a stamp, by which a later run knows it and
// uses it again.
#pragma once

#include "elf/image.h"
#include "patch/borrow.h"
#include "patch/point.h"

struct layout {
	const struct space *space;
	bool may_map;		    // or else only pages that are there already will do
	page_request_list requests; // for those that it needs and the process lacks
	struct address_range heap_room, stack_room;
	struct layout_page *pages;
	VEC(struct layout_page *) thunk_pages;
	distance_list distances;
};

void layout_open(struct layout *layout, const struct space *space, bool may_map);
void layout_close(struct layout *layout);
// Whether the pages of all the point's pads are ours or free.
bool layout_has_room(struct layout *layout, const struct patch_point *point, uint64_t bias);
// Places the point's pads and its thunk, whose data the caller gives. Returns false if there is no
// room. For a POINT_LONG_JUMP, it sets the last byte of the new distance.
bool layout_add(struct layout *layout, const struct patch_point *point, uint64_t bias,
		struct thunk thunk, uint8_t *last_byte);
// Writes them to the process. There must be no requests.
bool layout_write(const struct layout *layout);
// Whether each word of the page is the stamp of this kind.
bool page_is_blank(const void *page, enum page_kind kind);
