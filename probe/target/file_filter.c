#include "target/file_filter.h"

#include "target/folder.h"

#include <string.h>

struct file_filter file_filter_for(const struct target *target)
{
	struct file_filter filter = { 0 };

	vec_each(name, &target->files) {
		char *folder = folder_is_meant(*name) ? realpath(*name, NULL) : NULL;

		if (folder)
			vec_push(&filter.folders, folder);
		else
			vec_push(&filter.choices, file_choice_for(*name));
	}
	return filter;
}

bool file_filter_accepts(const struct file_filter *filter, int fd, const char *path)
{
	vec_each(choice, &filter->choices)
		if (file_choice_accepts(choice, fd, path))
			return true;
	vec_each(folder, &filter->folders) {
		size_t length = strlen(*folder);

		if (strncmp(path, *folder, length) == 0 && (path[length] == '/' || length == 1))
			return true;
	}
	return !filter->choices.count && !filter->folders.count;
}

void file_filter_free(struct file_filter *filter)
{
	vec_each(folder, &filter->folders)
		free(*folder);
	vec_free(&filter->folders);
	vec_free(&filter->choices);
}
