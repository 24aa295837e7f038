#include "engine/patch_notes.h"

#include <string.h>

enum { NAMES_MAX = 4 };

static bool is_news(struct binary *binary, const char *obstacle)
{
	vec_each(known, &binary->patch_obstacles)
		if (*known == obstacle)
			return false;
	vec_push(&binary->patch_obstacles, obstacle);
	return true;
}

static bool is_among(const char *const *names, size_t count, const char *name)
{
	while (count--)
		if (!strcmp(names[count], name))
			return true;
	return false;
}

static void give_note(const struct binary *binary, pid_t pid, const struct patch_state *states,
		      const char *obstacle)
{
	size_t count = 0, named = 0;
	const char *names[NAMES_MAX];
	char *list = xstrdup(""), *longer;
	bool has_more = false;

	for (size_t i = 0; i < binary->points.count; i++) {
		const char *name = binary->points.items[i].name;

		count += states[i].obstacle == obstacle;
		if (states[i].obstacle != obstacle || is_among(names, named, name) ||
		    (has_more = named == NAMES_MAX))
			continue;
		longer = xasprintf("%s%s%s", list, named ? ", " : "", name);
		free(list);
		list = longer;
		names[named++] = name;
	}
	diag_note("process %d uses uprobes at %zu site%s of %s (%s%s): %s", pid, count,
		  count == 1 ? "" : "s", binary->path, list, has_more ? " and more" : "", obstacle);
	free(list);
}

void patch_notes_give(struct binary *binary, pid_t pid, const struct patch_state *states)
{
	for (size_t i = 0; i < binary->points.count; i++)
		if (states[i].obstacle && is_news(binary, states[i].obstacle))
			give_note(binary, pid, states, states[i].obstacle);
}
