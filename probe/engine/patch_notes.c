#include "engine/patch_notes.h"

#include "common/text_list.h"

enum { NAMES_MAX = 4 };

static bool is_news(struct binary *binary, const char *obstacle)
{
	vec_each(known, &binary->patch_obstacles)
		if (*known == obstacle)
			return false;
	vec_push(&binary->patch_obstacles, obstacle);
	return true;
}

static void give_note(const struct binary *binary, pid_t pid, const struct patch_state *states,
		      const char *obstacle)
{
	text_list names = { 0 };
	bool has_more = false;
	size_t count = 0;
	char *list;

	vec_each(point, &binary->points) {
		if (states[point - binary->points.items].obstacle != obstacle)
			continue;
		count += !point->is_further_way || !count;
		if (names.count < NAMES_MAX)
			text_list_add_once(&names, point->name);
		has_more |= text_list_find(&names, point->name) == names.count;
	}
	list = text_list_join(&names, ", ");
	diag_note("process %d uses uprobes at %zu site%s of %s (%s%s): %s", pid, count,
		  count == 1 ? "" : "s", binary->path, list, has_more ? " and more" : "", obstacle);
	free(list);
	text_list_free(&names);
}

void patch_notes_give(struct binary *binary, pid_t pid, const struct patch_state *states)
{
	for (size_t i = 0; i < binary->points.count; i++)
		if (states[i].obstacle && is_news(binary, states[i].obstacle))
			give_note(binary, pid, states, states[i].obstacle);
}
