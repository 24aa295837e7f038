#include "target/overlay.h"

#include "common/procfs.h"
#include "elf/usdt.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>

// A line of /proc/PID/mountinfo, as proc(5) describes it.
struct mount {
	char *root, *point, *type, *options;
};

bool overlay_has(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && filesystem.f_type == OVERLAYFS_SUPER_MAGIC;
}

// The kernel writes spaces, commas and the like in octal.
static char *unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)strtol((char[]){ in[1], in[2], in[3], 0 }, NULL, 8);
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

static bool parse_mount(char *line, struct mount *mount)
{
	char *tail = strstr(line, " - ");

	if (!tail)
		return false;
	for (int skipped = 0; skipped < 3; skipped++)
		strsep(&line, " ");
	mount->root = strsep(&line, " ");
	mount->point = strsep(&line, " ");
	tail += strlen(" - ");
	mount->type = strsep(&tail, " ");
	strsep(&tail, " ");
	mount->options = tail;
	return mount->options && mount->point && unescape(mount->root) && unescape(mount->point);
}

// What follows the mount point in the path, or NULL if the path lies elsewhere.
static const char *below(const char *point, const char *path)
{
	size_t length = strcmp(point, "/") == 0 ? 0 : strlen(point);

	return strncmp(path, point, length) == 0 && path[length] == '/' ? path + length : NULL;
}

// A layer is named as whoever mounted it saw it: that is usually as we do, else as the thread does.
static void open_in_layer(pid_t thread, const char *layer, const char *root, const char *rest,
			  fd_list *files)
{
	char *own = xasprintf("%s%s%s", layer, root, rest);
	char *theirs = xasprintf("/proc/%d/%s/%s", thread, *layer == '/' ? "root" : "cwd", own);
	int fd = *layer == '/' ? open_regular_file(AT_FDCWD, own) : -1;

	if (fd >= 0 || (fd = open_regular_file(AT_FDCWD, theirs)) >= 0)
		vec_push(files, fd);
	free(own);
	free(theirs);
}

void overlay_open_lower(pid_t thread, const char *path, fd_list *files)
{
	char *text = read_process_file(thread, "mountinfo", NULL), *rest = text;
	struct mount mount, best = { 0 };

	for (char *line; (line = strsep(&rest, "\n"));)
		if (parse_mount(line, &mount) && below(mount.point, path) &&
		    (!best.point || strlen(mount.point) >= strlen(best.point)))
			best = mount;
	for (char *option; best.point && strcmp(best.type, "overlay") == 0 &&
			   (option = strsep(&best.options, ","));) {
		char *layers = strncmp(option, "lowerdir", strlen("lowerdir")) == 0
				       ? strchr(option, '=')
				       : NULL;

		layers += layers != NULL;
		for (char *layer; (layer = strsep(&layers, ":"));)
			if (*layer)
				open_in_layer(thread, unescape(layer), best.root,
					      below(best.point, path), files);
	}
	free(text);
}
