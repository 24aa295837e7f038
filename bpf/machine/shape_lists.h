// In the lists of IN, ARRAY and VALUES, an item is dropped from the shape if it repeats the one
// before. So a list has the same shape whatever its length.
#pragma once

#include "bpf/machine/state.h"

static __always_inline struct shape_list *list_at(struct shaper *shaper, __u32 index)
{
	return &shaper->lists[at_most(index, SHAPE_LISTS_MAX - 1)];
}

// Compares eight more bytes of the innermost list's last two items. Stops early if they differ.
static __always_inline long compare_items(const struct work *work)
{
	struct shaper *shaper = &work->scratch->shaper;
	const struct shape_list *list = list_at(shaper, shaper->list_count - 1);
	__u64 size = at_most(shaper->uncompared, 8);
	__u64 difference =
		*(loose_u64 *)record_at(work, shaper->compared) ^
		*(loose_u64 *)record_at(work, shaper->compared + list->item - list->last_item);

	if (difference << (64 - 8 * size))
		return LOOP_DONE;
	shaper->compared += size;
	shaper->uncompared -= size;
	return shaper->uncompared ? LOOP_ON : LOOP_DONE;
}

static long compare_more_of_items(__u32 round, struct work *work)
{
	(void)round;
	return compare_items(work);
}

static __always_inline bool repeats_last_item(const struct work *work,
					      const struct shape_list *list, __u32 length)
{
	struct shaper *shaper = &work->scratch->shaper;

	if ((__s32)length <= 0 || length != list->last_item_length)
		return false;
	shaper->compared = list->last_item;
	shaper->uncompared = length;
	if (compare_items(work) == LOOP_ON)
		loop(length / 8, compare_more_of_items,
		     &(struct work){ work->scratch, work->record });
	return !shaper->uncompared;
}

// The shape ends with the comma or the bracket that follows the item.
static __always_inline void end_item(const struct work *work, struct shape_list *list)
{
	struct shaper *shaper = &work->scratch->shaper;
	__u32 length = shaper->output - 1 - list->item;

	if (repeats_last_item(work, list, length)) {
		char delimiter = *(char *)record_at(work, shaper->output - 1);

		shaper->output = list->last_item + length;
		*(char *)record_at(work, shaper->output++) = delimiter;
	} else if ((__s32)length > 0) {
		list->last_item = list->item;
		list->last_item_length = length;
	}
	list->item = shaper->output + sizeof(char); // a space comes first
}

// A list of rows is closed after each row, and opened again if another one follows at once.
static __always_inline void open_bracket(struct shaper *shaper, __u32 action)
{
	struct shape_list *list = list_at(shaper, shaper->list_count);

	if (action == SHAPE_OPEN_NEXT_ROW &&
	    shaper->output == shaper->rows_end + sizeof ", (" - 1) {
		list->item = shaper->output;
		shaper->list_count++;
	} else if ((action == SHAPE_OPEN_LIST || action == SHAPE_OPEN_FIRST_ROW) &&
		   shaper->list_count < SHAPE_LISTS_MAX) {
		*list = (struct shape_list){ .item = shaper->output,
					     .is_of_rows = action == SHAPE_OPEN_FIRST_ROW };
		shaper->list_count++;
	} else {
		list_at(shaper, shaper->list_count - 1)->depth++;
	}
	shaper->rows_end = 0;
}

static __always_inline void take_comma_or_close(const struct work *work, bool is_comma)
{
	struct shaper *shaper = &work->scratch->shaper;
	struct shape_list *list = list_at(shaper, shaper->list_count - 1);

	if (list->depth) {
		list->depth -= !is_comma;
		return;
	}
	if (is_comma && list->is_of_rows)
		return;
	end_item(work, list);
	if (is_comma)
		return;
	shaper->list_count--;
	shaper->rows_end = list->is_of_rows ? shaper->output : 0;
}

// Where a cut falls in a list depends on the list's literals, so the unfinished item is dropped.
static __always_inline void drop_unfinished_item(struct shaper *shaper)
{
	if (shaper->output == shaper->rows_end + sizeof(char)) // the comma after a row
		shaper->output = shaper->rows_end;
	UNROLL
	for (__u32 i = 0; i < SHAPE_LISTS_MAX; i++) {
		const struct shape_list *list = &shaper->lists[i];

		if (i < shaper->list_count && list->last_item_length) {
			shaper->output =
				list->last_item + list->last_item_length + list->is_of_rows;
			return;
		}
	}
}
