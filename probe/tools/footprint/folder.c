#include "tools/footprint/folder.h"

#include "tools/footprint/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

bool folder_is_list(const char *name)
{
	size_t length = strlen(name), suffix = strlen(LIST_SUFFIX);

	for (int kind = 0; kind < LIST_KINDS; kind++) {
		size_t prefix = strlen(list_names[kind].file_prefix);

		if (length > prefix + suffix &&
		    strncmp(name, list_names[kind].file_prefix, prefix) == 0)
			return strcmp(name + length - suffix, LIST_SUFFIX) == 0;
	}
	return false;
}

static int is_part_of_result(const struct dirent *entry)
{
	const char *name = entry->d_name;

	return folder_is_list(name) || strcmp(name, SUMMARY_FILE) == 0 ||
	       fnmatch("tree_*.txt", name, 0) == 0 || fnmatch("repeat_[0-9]*", name, 0) == 0;
}

static void make_folders(const char *path)
{
	char *copy = xstrdup(path);

	for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = 0;
		mkdir(copy, 0777);
	}
	free(copy);
}

static int check_unused(int folder, const char *path)
{
	struct dirent **entries;
	int count;

	if (flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return diag_error(EWOULDBLOCK, "another run is writing to %s; give -o a new folder",
				  path);
	if (faccessat(folder, ".", W_OK, AT_EACCESS) ||
	    (count = scandirat(folder, ".", &entries, is_part_of_result, alphasort)) < 0)
		return diag_errno("cannot write to %s: %m; give -o another folder", path);
	if (count)
		diag_note(
			"%s already holds a result (%s), which is never overwritten; give -o a new folder",
			path, entries[0]->d_name);
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	return count ? -EEXIST : 0;
}

int folder_claim(const char *path)
{
	int folder = -1, error;

	make_folders(path);
	if (mkdir(path, 0777) == 0 || errno == EEXIST)
		folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return diag_errno("cannot make the folder %s: %m; give -o another", path);
	error = check_unused(folder, path);
	if (error)
		close(folder);
	return error ?: folder;
}

// `name` must outlive the sink.
static int create(int folder, const char *name, struct sink *sink)
{
	*sink = (struct sink){ .path = name,
			       .fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
					    0666) };
	if (sink->fd < 0)
		return diag_errno("cannot create %s in the output folder: %m", name);
	sink_grow(sink, BUFSIZ);
	return 0;
}

static int write_list(int folder, const char *service, enum list_kind kind, const name_list *list)
{
	char name[NAME_MAX + 1];
	struct sink sink;
	int error;

	snprintf(name, sizeof name, "%s%s" LIST_SUFFIX, list_names[kind].file_prefix, service);
	error = create(folder, name, &sink);
	if (error)
		return error;
	vec_each(entry, list) {
		sink_printf(&sink, "%s\n", *entry);
		sink_end_record(&sink);
	}
	return sink_close(&sink);
}

static int write_lists(int folder, const struct request *request,
		       const struct footprint *footprints)
{
	int error = 0;

	for (size_t i = 0; i < request->services.count; i++)
		for (int kind = report_first_list(request); kind < LIST_KINDS && !error; kind++)
			error = write_list(folder, request->services.items[i].name, kind,
					   &footprints[i].lists[kind]);
	return error;
}

static int write_tree(int folder, const char *service, const struct tree *tree)
{
	char name[NAME_MAX + 1];
	struct sink sink;
	int error;

	snprintf(name, sizeof name, "tree_%s.txt", service);
	error = create(folder, name, &sink);
	if (error)
		return error;
	tree_write(tree, &sink);
	return sink_close(&sink);
}

static int write_run(int folder, const struct request *request, const struct run *run)
{
	int error = 0;

	for (size_t i = 0; i < request->services.count && !error; i++)
		error = write_tree(folder, request->services.items[i].name,
				   &run->footprints[i].tree);
	return error ?: write_lists(folder, request, run->footprints);
}

static int write_repeats(int folder, const struct request *request, const struct result *result)
{
	for (size_t i = 0; i < result->runs.count; i++) {
		AUTO_CLOSE int inner = -1;
		char name[32];
		int error;

		snprintf(name, sizeof name, "repeat_%zu", i + 1);
		if (mkdirat(folder, name, 0777) ||
		    (inner = openat(folder, name,
				    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
			return diag_errno("cannot create %s in the output folder: %m", name);
		error = write_run(inner, request, &result->runs.items[i]);
		if (error)
			return error;
	}
	return write_lists(folder, request, result->unions);
}

int folder_write(int folder, const struct request *request, const struct result *result)
{
	int error = request->repeat > 1 ? write_repeats(folder, request, result)
					: write_run(folder, request, result->runs.items);
	struct sink sink;

	// The summary comes last, so a folder that has one holds a whole result.
	error = error ?: create(folder, SUMMARY_FILE, &sink);
	if (error)
		return error;
	report_summary(request, result, &sink);
	return sink_close(&sink);
}
