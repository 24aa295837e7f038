#include "plan/shape_rules.h"

#include "plan/sql_lexer.h"

#include <assert.h>
#include <stdbool.h>
#include <string.h>

enum { PLACE_BITS = 12, PLACES = 1 << PLACE_BITS };

// Numbers distinct items in the order in which they come.
struct numbering {
	void *items;
	size_t item_size, count, count_max;
	uint16_t places[PLACES]; // a hash table of numbers plus 1
};

static size_t place_of(const void *item, size_t size)
{
	uint32_t hash = 0, word;

	for (size_t i = 0; i < size; i += sizeof word) {
		memcpy(&word, item + i, sizeof word);
		hash = (hash ^ hash >> 15 ^ word) * 0x9e3779b1;
	}
	return hash >> (32 - PLACE_BITS);
}

static size_t number_of(struct numbering *known, const void *item)
{
	size_t size = known->item_size, place = place_of(item, size);

	for (; known->places[place]; place = (place + 1) % PLACES)
		if (!memcmp(known->items + (known->places[place] - 1) * size, item, size))
			return known->places[place] - 1;
	assert(known->count < known->count_max); // no input bears on this
	memcpy(known->items + known->count * size, item, size);
	known->places[place] = ++known->count;
	return known->count - 1;
}

// Gives each class one of its bytes in `examples`, and returns how many classes there are.
static size_t write_classes(struct shape_rules *rules, int *examples)
{
	size_t count = SHAPE_CLASS_END + 1;

	examples[SHAPE_CLASS_END] = SQL_END;
	for (int byte = 0; byte <= UINT8_MAX; byte++) {
		size_t class = 0;

		examples[count] = sql_lexer_example_for(byte);
		while (examples[class] != examples[count])
			class ++;
		count += class == count;
		rules->classes[byte] = class * sizeof *rules->transitions;
	}
	return count;
}

// Tries every class in every state that can be reached from the first.
void shape_rules_write(struct shape_rules *rules)
{
	int examples[UINT8_MAX + 2];
	size_t class_count = write_classes(rules, examples);
	size_t state_size = class_count * sizeof *rules->transitions;
	struct sql_state reached[PLACES / 2];
	struct numbering states = { .items = reached,
				    .item_size = sizeof *reached,
				    .count_max = UINT16_MAX / state_size };
	struct numbering edits = { .items = rules->edits,
				   .item_size = sizeof *rules->edits,
				   .count_max = SHAPE_EDITS };

	number_of(&states, &(struct sql_state){ 0 });
	for (size_t i = 0; i < states.count * class_count; i++) {
		struct sql_state state = reached[i / class_count];
		struct shape_edit edit;

		sql_lexer_take(&state, examples[i % class_count], &edit);
		rules->transitions[i] = number_of(&states, &state) * state_size;
		rules->transitions[SHAPE_TRANSITIONS + i] = number_of(&edits, &edit) * sizeof edit;
	}
}
