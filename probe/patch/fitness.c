#include "patch/fitness.h"

#include "elf/image.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

const char *fitness_status_field(const char *status, const char *name)
{
	const char *line = strstr(status, name);

	return line ? line + strlen(name) : "\n";
}

static const char *thread_obstacle(pid_t thread)
{
	char *status = read_process_file(thread, "status", NULL);
	const char *obstacle = NULL;

	if (!status)
		return NULL;
	if (!strncmp(fitness_status_field(status, "\nx86_Thread_features:"), "\tshstk",
		     strlen("\tshstk")))
		obstacle = "it has a shadow stack, and could not return from a pause by itself";
	else if (strtol(fitness_status_field(status, "\nVmLck:"), NULL, 10))
		obstacle = "it locks its memory, and might lock ours";
	free(status);
	return obstacle;
}

bool fitness_is_go(int fd)
{
	struct diag_message why;
	struct image image;
	bool is_go = !diag_captured(&why, image_open(&image, fd)) &&
		     image_section(image.elf, ".go.buildinfo");

	image_close(&image);
	return is_go;
}

static bool runs_go(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/exe", pid);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	return fd >= 0 && fitness_is_go(fd);
}

static bool has_userfaultfd(pid_t pid)
{
	static const char wanted[] = "anon_inode:[userfaultfd]";
	char path[32], name[sizeof wanted];
	bool has_one = false;
	DIR *folder;

	snprintf(path, sizeof path, "/proc/%d/fd", pid);
	if (!(folder = opendir(path)))
		return false;
	for (const struct dirent *entry; !has_one && (entry = readdir(folder));)
		has_one = readlinkat(dirfd(folder), entry->d_name, name, sizeof name) ==
				  sizeof wanted - 1 &&
			  !memcmp(name, wanted, sizeof wanted - 1);
	closedir(folder);
	return has_one;
}

static ino_t namespace_of(pid_t pid, const char *kind)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

bool fitness_shares_namespace(pid_t pid, const char *kind)
{
	return namespace_of(pid, kind) == namespace_of(getpid(), kind);
}

// Where only a debugger may, we could not take the jumps out while another is attached.
static bool may_write_code(void)
{
	static const char constant = 1;
	AUTO_CLOSE int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);

	return pwrite(memory, &constant, 1, (off_t)(uintptr_t)&constant) == 1 || errno != EIO;
}

const char *fitness_obstacle(pid_t pid)
{
	const char *obstacle = NULL;
	pid_list threads = { 0 };
	struct rlimit limit;

	if (!may_write_code())
		return "this kernel lets only a debugger write to code; boot it with proc_mem.force_override=always";
	if (!prlimit(pid, RLIMIT_AS, NULL, &limit) && limit.rlim_cur != RLIM_INFINITY)
		return "its address space is limited";
	if (!fitness_shares_namespace(pid, "time"))
		return "it has a clock of its own, in a time namespace";
	if (has_userfaultfd(pid))
		return "it uses userfaultfd, so reading its memory could wait for ever";
	if (runs_go(pid))
		return "it is a Go program, whose stacks have no room to spare";
	procfs_threads(pid, &threads);
	vec_each(thread, &threads)
		obstacle = obstacle ?: thread_obstacle(*thread);
	vec_free(&threads);
	return obstacle;
}

pid_t fitness_own_pid(pid_t pid)
{
	char *status = read_process_file(pid, "status", NULL), *end;
	const char *ids = status ? fitness_status_field(status, "\nNStgid:") : "";

	for (; *ids == '\t'; ids = end)
		pid = (pid_t)strtol(ids, &end, 10);
	free(status);
	return pid;
}
