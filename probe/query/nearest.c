#include "query/nearest.h"

#include <string.h>

bool nearest_offer(struct nearest *nearest, const struct pattern *pattern, const char *provider,
		   const char *name)
{
	size_t distance, rank = 0;
	char *label;

	if (pattern_matches(pattern, provider, name))
		return nearest->has_match = true;
	if (nearest->has_match)
		return false;
	distance = pattern_distance(pattern, name);
	while (rank < NEAREST_COUNT && nearest->labels[rank] &&
	       nearest->distances[rank] <= distance)
		rank++;
	if (rank == NEAREST_COUNT)
		return false;
	label = pattern_spell(provider, name, pattern->source);
	for (size_t i = 0; i < rank; i++) {
		if (strcmp(nearest->labels[i], label) == 0) {
			free(label);
			return false;
		}
	}
	free(nearest->labels[NEAREST_COUNT - 1]);
	for (size_t i = NEAREST_COUNT - 1; i > rank; i--) {
		nearest->labels[i] = nearest->labels[i - 1];
		nearest->distances[i] = nearest->distances[i - 1];
	}
	nearest->labels[rank] = label;
	nearest->distances[rank] = distance;
	return false;
}

const char *nearest_describe(struct nearest *nearest)
{
	char *const *labels = nearest->labels;

	if (!labels[0])
		return "";
	free(nearest->description);
	nearest->description = xasprintf(" (nearest: %s%s%s%s%s)", labels[0], labels[1] ? ", " : "",
					 labels[1] ?: "", labels[2] ? ", " : "", labels[2] ?: "");
	return nearest->description;
}

void nearest_free(struct nearest *nearest)
{
	for (size_t i = 0; i < NEAREST_COUNT; i++)
		free(nearest->labels[i]);
	free(nearest->description);
}
