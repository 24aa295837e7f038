#include "tools/footprint/diff.h"

#include "common/procfs.h"
#include "tools/footprint/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum { LEFT, RIGHT, SIDES };

struct side {
	const char *path;
	bool is_folder;
	name_list lists; // the file names in a folder
};

struct comparison {
	struct side sides[SIDES];
	struct sink sink;
};

static int read_list(const char *path, name_list *list)
{
	struct diag_message why;
	size_t size;
	char *text = read_file_at(AT_FDCWD, path, &size);
	int error;

	if (!text)
		return diag_errno(
			"cannot read %s: %m; give a list or a folder that kfootprint -o wrote",
			path);
	error = diag_captured(&why, names_parse(list, text, size));
	free(text);
	return error ? diag_error(-error, "cannot read the list %s: %s", path, why.text) : 0;
}

static int open_side(struct side *side)
{
	DIR *folder = opendir(side->path);

	if (!folder && errno == ENOTDIR)
		return 0;
	if (!folder)
		return diag_errno(
			"cannot read %s: %m; give a list or a folder that kfootprint -o wrote",
			side->path);
	side->is_folder = true;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (folder_is_list(entry->d_name))
			names_add(&side->lists, entry->d_name);
	closedir(folder);
	names_sort(&side->lists);
	if (!side->lists.count)
		return diag_error(
			ENOENT,
			"%s holds no trace_NAME.list or syscalls_NAME.list; give a folder that "
			"kfootprint -o wrote",
			side->path);
	return 0;
}

static void put_path(struct sink *sink, const char *before, const char *path)
{
	sink_text(sink, before);
	sink_escaped(sink, path, strlen(path), ESCAPE_BARE);
}

static size_t count_own(const name_list *list, const name_list *other)
{
	size_t count = 0;

	vec_each(name, list)
		count += !names_contain(other, *name);
	return count;
}

static void put_differences(struct sink *sink, char *const paths[SIDES],
			    const name_list lists[SIDES])
{
	size_t only_left = count_own(&lists[LEFT], &lists[RIGHT]),
	       in_both = lists[LEFT].count - only_left;

	put_path(sink, "# ", paths[LEFT]);
	sink_printf(sink, ": %zu of its own (<)", only_left);
	put_path(sink, "; ", paths[RIGHT]);
	sink_printf(sink, ": %zu of its own (>); %zu in both\n", lists[RIGHT].count - in_both,
		    in_both);
	for (int side = LEFT; side < SIDES; side++) {
		vec_each(name, &lists[side]) {
			if (names_contain(&lists[!side], *name))
				continue;
			sink_printf(sink, "%c %s\n", side == LEFT ? '<' : '>', *name);
			sink_end_record(sink);
		}
	}
}

// The names matter only for a side that is a folder.
static int compare_lists(struct comparison *comparison, const char *left_name,
			 const char *right_name)
{
	name_list lists[SIDES] = { 0 };
	char *paths[SIDES];
	int error = 0;

	for (int i = LEFT; i < SIDES; i++) {
		const struct side *side = &comparison->sides[i];

		paths[i] = side->is_folder ? xasprintf("%s/%s", side->path,
						       i == LEFT ? left_name : right_name)
					   : xstrdup(side->path);
		error = read_list(paths[i], &lists[i]) ?: error;
	}
	if (!error)
		put_differences(&comparison->sink, paths, lists);
	for (int i = LEFT; i < SIDES; i++) {
		names_free(&lists[i]);
		free(paths[i]);
	}
	return error;
}

static bool is_same_kind(const char *list, const char *other)
{
	return strncmp(list, other, strcspn(list, "_") + 1) == 0;
}

// Returns the side's only list of the same kind (functions or system calls) as `list`, or NULL if
// it has none or several.
static const char *only_list_like(const struct side *side, const char *list)
{
	const char *found = NULL;

	vec_each(name, &side->lists) {
		if (is_same_kind(*name, list) && found)
			return NULL;
		found = is_same_kind(*name, list) ? *name : found;
	}
	return found;
}

// A list is compared with the other side's list of the same name. If there is none, and each side
// has just one list of that kind, those two are compared.
static const char *counterpart(const struct side *own, const struct side *other, const char *list)
{
	if (names_contain(&other->lists, list))
		return list;
	return !own->is_folder || only_list_like(own, list) ? only_list_like(other, list) : NULL;
}

static void put_unpaired(struct sink *sink, const struct side *side, const char *list)
{
	char *path = xasprintf("%s/%s", side->path, list);

	put_path(sink, "# ", path);
	sink_text(sink, ": the other side has no such list\n");
	free(path);
}

static int compare_folders(struct comparison *comparison)
{
	const struct side *sides = comparison->sides;
	size_t compared = 0;
	int error;

	for (int i = LEFT; i < SIDES; i++) {
		vec_each(list, &sides[i].lists) {
			const char *name = *list, *other = counterpart(&sides[i], &sides[!i], name);

			if (!other)
				put_unpaired(&comparison->sink, &sides[i], name);
			else if (i == LEFT && (error = compare_lists(comparison, name, other)))
				return error;
			compared += other != NULL;
		}
	}
	return compared ? 0
			: diag_error(
				  ENOENT,
				  "the folders have no service in common; name two lists instead");
}

static int compare(struct comparison *comparison)
{
	const struct side *sides = comparison->sides;
	const struct side *folder = &sides[sides[RIGHT].is_folder],
			  *file = &sides[!sides[RIGHT].is_folder];
	const char *list;

	if (file->is_folder)
		return compare_folders(comparison);
	if (!folder->is_folder)
		return compare_lists(comparison, NULL, NULL);
	list = folder->lists.count == 1 ? folder->lists.items[0]
					: counterpart(file, folder, basename(file->path));
	if (!list)
		return diag_error(
			EINVAL,
			"cannot tell which list in %s to compare with %s; name it, such as %s/%s",
			folder->path, file->path, folder->path, folder->lists.items[0]);
	return compare_lists(comparison, list, list);
}

int diff_print(const char *left, const char *right)
{
	struct comparison comparison = { .sides = { { .path = left }, { .path = right } } };
	int error;

	sink_open(&comparison.sink, NULL);
	error = open_side(&comparison.sides[LEFT]) ?: open_side(&comparison.sides[RIGHT]);
	error = error ?: compare(&comparison);
	error = sink_close(&comparison.sink) ?: error;
	names_free(&comparison.sides[LEFT].lists);
	names_free(&comparison.sides[RIGHT].lists);
	return error;
}
