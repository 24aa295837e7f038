#include "recording/hit.h"

struct site_values *last_values_reset(struct last_values *last, uint32_t site, size_t value_count)
{
	struct site_values *values;

	while (last->sites.count <= site)
		vec_push(&last->sites, (struct site_values){ 0 });
	values = &last->sites.items[site];
	if (!values->numbers) {
		values->numbers = xcalloc(value_count + 1, sizeof *values->numbers);
		values->texts = xcalloc(value_count + 1, sizeof *values->texts);
	}
	values->block_number = last->block_number + 1;
	values->address = 0;
	for (size_t i = 0; i < value_count; i++) {
		values->numbers[i] = 0;
		values->texts[i] = (struct recorded_text){ .flags = TEXT_UNKNOWN };
	}
	return values;
}

void last_values_free(struct last_values *last)
{
	vec_each(values, &last->sites) {
		free(values->numbers);
		free(values->texts);
	}
	vec_free(&last->sites);
}
