#include "common/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

char *read_file_at(int directory, const char *path, size_t *size)
{
	AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	size_t used = 0, capacity = 0;
	char *text = NULL;
	ssize_t step;

	if (fd < 0)
		return NULL;
	do {
		if (used == capacity)
			text = xreallocarray(text, (capacity = MAX(2 * capacity, 8192)) + 1, 1);
		step = TEMP_FAILURE_RETRY(read(fd, text + used, capacity - used));
		used += MAX(step, 0);
	} while (step > 0);
	if (step < 0) {
		free(text);
		return NULL;
	}
	text[used] = 0;
	if (size)
		*size = used;
	return text;
}

char *read_process_file(pid_t pid, const char *name, size_t *size)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	return read_file_at(AT_FDCWD, path, size);
}

bool cpu_is_online(int cpu)
{
	char *ranges = read_file_at(AT_FDCWD, "/sys/devices/system/cpu/online", NULL),
	     *rest = ranges;
	bool is_online = false;

	for (char *range; (range = strsep(&rest, ","));) {
		long first = strtol(range, &range, 10);

		is_online |= first <= cpu && cpu <= (*range == '-' ? atol(range + 1) : first);
	}
	free(ranges);
	return is_online;
}

static void add_numbered_entries(const char *path, pid_list *list)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));) {
		pid_t pid = atoi(entry->d_name);

		if (pid > 0)
			vec_push(list, pid);
	}
	closedir(directory);
}

void procfs_processes(pid_list *list)
{
	add_numbered_entries("/proc", list);
}

void procfs_threads(pid_t pid, pid_list *list)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/task", pid);
	add_numbered_entries(path, list);
}

// The fields are those of proc(5). The name may have any character, so its end is the last ")".
int thread_stat_read(pid_t thread, struct thread_stat *stat)
{
	enum { PARENT_FIELD = 4, FLAGS_FIELD = 9, PENDING_FIELD = 31, PF_EXITING = 4 };
	unsigned long fields[PENDING_FIELD + 1] = { 0 };
	char path[32], text[1024], *at;
	ssize_t size;

	*stat = (struct thread_stat){ .state = 'X', .is_ending = true };
	snprintf(path, sizeof path, "/proc/%d/stat", thread);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || (size = read(fd, text, sizeof text - 1)) < 0)
		return -errno;
	text[size] = '\0';
	if (!(at = strrchr(text, ')')) || strlen(at) < strlen(") S"))
		return -ESRCH;
	stat->state = at[2];
	at += strlen(") S");
	for (int field = PARENT_FIELD; field <= PENDING_FIELD; field++)
		fields[field] = strtoul(at, &at, 10);
	stat->parent = (pid_t)fields[PARENT_FIELD];
	stat->is_ending =
		(fields[FLAGS_FIELD] & PF_EXITING) || (fields[PENDING_FIELD] >> (SIGKILL - 1) & 1);
	return 0;
}

pid_t process_parent(pid_t pid)
{
	struct thread_stat stat;

	thread_stat_read(pid, &stat);
	return stat.parent;
}

struct birth {
	pid_t parent, child;
};

static int by_parent(const void *left, const void *right)
{
	return ((const struct birth *)left)->parent - ((const struct birth *)right)->parent;
}

// The "children" files may skip a child while a sibling exits, so each process is asked instead.
void procfs_add_descendants(pid_list *list)
{
	pid_list all = { 0 };
	struct birth *births;

	procfs_processes(&all);
	births = xcalloc(all.count + 1, sizeof *births);
	for (size_t i = 0; i < all.count; i++) {
		births[i] = (struct birth){ process_parent(all.items[i]), all.items[i] };
		vec_each(listed, list)
			if (*listed == births[i].child)
				births[i].parent = 0;
	}
	qsort(births, all.count, sizeof *births, by_parent);
	for (size_t i = 0; i < list->count; i++) {
		struct birth key = { .parent = list->items[i] };
		struct birth *birth = bsearch(&key, births, all.count, sizeof key, by_parent);

		while (birth && birth > births && birth[-1].parent == key.parent)
			birth--;
		for (; birth && birth->parent == key.parent; birth++)
			vec_push(list, birth->child);
	}
	free(births);
	vec_free(&all);
}

bool procfs_have_children(const pid_list *pids)
{
	pid_list family = { 0 };
	bool has_more;

	vec_each(pid, pids)
		vec_push(&family, *pid);
	if (family.count)
		procfs_add_descendants(&family);
	has_more = family.count > pids->count;
	vec_free(&family);
	return has_more;
}

void cgroup_processes(int directory, pid_list *list)
{
	char *members = read_file_at(directory, "cgroup.procs", NULL), *rest = members;
	DIR *entries = fdopendir(openat(directory, ".", O_RDONLY | O_CLOEXEC));

	for (char *line; (line = strsep(&rest, "\n"));)
		if (atoi(line) > 0) // 0 stands for a process outside our pid namespace
			vec_push(list, atoi(line));
	free(members);
	if (!entries)
		return;
	for (struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0) {
			AUTO_CLOSE int child =
				openat(directory, entry->d_name, O_RDONLY | O_CLOEXEC);

			cgroup_processes(child, list);
		}
	}
	closedir(entries);
}

int cgroup_open(const char *path)
{
	int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs filesystem;

	if (directory < 0)
		return diag_errno(
			"cannot open the cgroup %s: %m; /proc/PID/cgroup names a process's", path);
	if (fstatfs(directory, &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC)
		return directory;
	close(directory);
	return diag_error(
		ENOTDIR,
		"%s is not a cgroup v2 directory; 'findmnt -t cgroup2' shows where they are", path);
}
