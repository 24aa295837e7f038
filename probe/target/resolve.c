#include "target/resolve.h"

#include "common/procfs.h"
#include "elf/usdt.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
}

static char *join(const char *directory, const char *name)
{
	return xasprintf("%s/%s", *directory ? directory : ".", name);
}

// The first result of `find` in a list of directories with colons between them.
static char *search(const char *directories, const char *name,
		    char *(*find)(const char *directory, const char *name))
{
	char *copy = xstrdup(directories ?: ""), *rest = directories ? copy : NULL, *found = NULL;

	for (const char *directory; !found && (directory = strsep(&rest, ":"));)
		found = find(directory, name);
	free(copy);
	return found;
}

static char *find_command(const char *directory, const char *name)
{
	char *path = join(directory, name);

	if (is_file(path) && access(path, X_OK) == 0)
		return path;
	free(path);
	return NULL;
}

char *resolve_command(const char *name)
{
	if (strchr(name, '/'))
		return is_file(name) && access(name, X_OK) == 0 ? xstrdup(name) : NULL;
	return search(getenv("PATH") ?: "/bin:/usr/bin", name, find_command);
}

// "foo", "libfoo", "libfoo.so" and "libfoo.so.1" all name libfoo.so.1.2 and libfoo-1.2.so.
static bool names_library(const char *name, const char *file)
{
	size_t length = strlen(name);
	const char *rest = file + (strncmp(file, name, length) == 0 ? 0
				   : strncmp(file, "lib", 3) == 0   ? 3
								    : 0);

	if (strncmp(rest, name, length) != 0 || !strstr(file, ".so"))
		return false;
	rest += length;
	if (strstr(name, ".so"))
		return !*rest || *rest == '.' || *rest == ' ';
	return strncmp(rest, ".so", 3) == 0 || (*rest == '-' && isdigit((unsigned char)rest[1]));
}

// Passes over linker scripts and libraries for other machines.
static bool is_native_elf(const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	struct diag_message why;
	struct usdt_file file;
	bool is_native;

	if (fd < 0 || diag_captured(&why, usdt_file_read(&file, fd, path, -1)))
		return false;
	is_native = usdt_file_is_native(&file) && file.pointer_size == sizeof(void *);
	usdt_file_free(&file);
	return is_native;
}

// The higher version, by the files' own names. Of two names for one file, the shorter is the link
// that an upgrade moves.
static bool is_better_library(const char *path, const char *best)
{
	char *file = realpath(path, NULL), *best_file = realpath(best, NULL);
	int order = file && best_file ? strverscmp(file, best_file) : -1;

	free(file);
	free(best_file);
	return order > 0 || (!order && strlen(path) < strlen(best));
}

static char *find_library(const char *directory, const char *name)
{
	DIR *entries = opendir(*directory ? directory : ".");
	char *best = NULL;

	if (!entries)
		return NULL;
	for (struct dirent *entry; (entry = readdir(entries));) {
		char *path =
			names_library(name, entry->d_name) ? join(directory, entry->d_name) : NULL;

		if (path && (!best || is_better_library(path, best)) && is_native_elf(path)) {
			free(best);
			best = path;
		} else {
			free(path);
		}
	}
	closedir(entries);
	return best;
}

static char *find_configured_library(const char *name)
{
	char *found = NULL;
	glob_t files;

	glob("/etc/ld.so.conf", GLOB_NOCHECK, NULL, &files);
	glob("/etc/ld.so.conf.d/*.conf", GLOB_APPEND, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !found; i++) {
		char *text = read_file_at(AT_FDCWD, files.gl_pathv[i], NULL), *rest = text;

		for (char *word; !found && (word = strsep(&rest, " \t\r\n"));)
			found = *word == '/' ? find_library(word, name) : NULL;
		free(text);
	}
	globfree(&files);
	return found;
}

static char *resolve_path_or_command(const char *name)
{
	if (strchr(name, '/'))
		return access(name, F_OK) == 0 ? xstrdup(name) : NULL;
	return is_file(name) ? xstrdup(name) : resolve_command(name);
}

char *resolve_file(const char *name)
{
	char *path = resolve_path_or_command(name);

	if (path || strchr(name, '/'))
		return path;
	return search(getenv("LD_LIBRARY_PATH"), name, find_library)
		       ?: find_configured_library(name)
				  ?: search("/usr/lib64:/usr/lib:/lib:.", name, find_library);
}

int resolve_open(const char *name, char **path)
{
	char *way = resolve_file(name);
	int fd;

	if (!way)
		return diag_error(
			ENOENT,
			"no such file, command or library: %s; give its path, or -p with a process that uses it",
			name);
	// realpath would lead out of /proc/PID/root, and cannot follow /proc/PID/exe to a deleted
	// file, so it serves only for messages.
	*path = realpath(way, NULL) ?: xstrdup(way);
	fd = open_regular_file(AT_FDCWD, way);
	free(way);
	if (fd == -EINVAL)
		return diag_error(EINVAL, "%s is not a regular file; name a program or a library",
				  *path);
	if (fd < 0)
		return diag_error(-fd, "cannot read %s: %s%s", *path, strerror(-fd),
				  fd == -EACCES ? "; run with sudo" : "");
	return fd;
}

struct file_choice file_choice_for(const char *name)
{
	struct file_choice choice = { .name = name };
	char *path = name ? resolve_path_or_command(name) : NULL;

	choice.is_here = path && stat(path, &choice.status) == 0;
	free(path);
	return choice;
}

static bool is_path_of(const char *wanted, const char *path)
{
	size_t length = strlen(wanted);

	return strncmp(wanted, path, length) == 0 &&
	       (!path[length] || strcmp(path + length, " (deleted)") == 0);
}

bool file_choice_accepts(const struct file_choice *choice, int fd, const char *path)
{
	const char *base = basename(path);
	struct stat status;
	char *resolved;
	bool accepts;

	if (!choice->name ||
	    (choice->is_here && fstat(fd, &status) == 0 && status.st_dev == choice->status.st_dev &&
	     status.st_ino == choice->status.st_ino))
		return true;
	if (!strchr(choice->name, '/'))
		return is_path_of(choice->name, base) || names_library(choice->name, base);
	// The file may have been replaced since the process mapped it.
	resolved = realpath(choice->name, NULL);
	accepts = is_path_of(choice->name, path) || (resolved && is_path_of(resolved, path));
	free(resolved);
	return accepts;
}
