#include "engine/postponed.h"

#include "common/clock.h"
#include "elf/debuginfod.h"
#include "engine/members.h"
#include "target/needed_libraries.h"

#include <fcntl.h>

#define POLL_PERIOD_NS (5 * NS_PER_MS)

static void add_gap(struct watch *watch, const struct postponed_file *file, uint64_t until_ns)
{
	gaps_add(&watch->gaps, file->path, file->pid, GAP_DOWNLOADING, file->since_ns, until_ns);
}

// A download may lead to another, of a dwz file.
static void resume(struct watch *watch, const struct postponed_file *file)
{
	postponed_list *postponed = &watch->catalog->postponed;
	size_t count = postponed->count;
	struct binary *binary = catalog_add(watch->catalog, file->fd, file->path, file->thread);
	uint64_t now = clock_now_ns();

	if (postponed->count > count) {
		postponed->items[count].pid = file->pid;
		postponed->items[count].since_ns = file->since_ns;
	}
	if (!binary)
		return;
	add_gap(watch, file, now);
	members_follow_name(watch, true);
	for (struct process *process = watch->arming.processes; process; process = process->hh.next)
		members_scan(watch, process->pid, now, GAP_DOWNLOADING);
}

void postponed_update(struct watch *watch)
{
	postponed_list *postponed = &watch->catalog->postponed;

	for (size_t i = postponed->count; i-- > 0;) {
		struct postponed_file file = postponed->items[i];

		if (!watch->is_finishing && download_is_finished(file.download)) {
			postponed->items[i] = postponed->items[--postponed->count];
			resume(watch, &file);
			postponed_file_free(&file);
		}
	}
}

void postponed_count_gaps(struct watch *watch)
{
	vec_each(file, &watch->catalog->postponed)
		add_gap(watch, file, clock_now_ns());
}

uint64_t postponed_deadline(const struct watch *watch)
{
	return watch->catalog->postponed.count && !watch->is_finishing
		       ? clock_now_ns() + POLL_PERIOD_NS
		       : NEVER;
}

void postponed_avoid_for_launch(struct watch *watch, const char *program)
{
	path_list libraries = { 0 };

	if (debuginfod_is_configured())
		needed_libraries(program, &libraries);
	vec_each(path, &libraries) {
		AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, *path);

		if (fd >= 0 && file_choice_accepts(&watch->catalog->choice, fd, *path))
			catalog_add(watch->catalog, fd, *path, watch->launched);
		free(*path);
	}
	vec_free(&libraries);
}
