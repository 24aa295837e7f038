#include "target/needed_libraries.h"

#include "elf/image.h"
#include "target/resolve.h"

#include <fcntl.h>
#include <string.h>

enum { LIBRARIES_MAX = 1024 };

#define ORIGIN "$ORIGIN"

// `folders` has colons between them. Each may start with the folder of `needing`, the file that has
// the list.
static char *find_in_run_path(const char *folders, const char *needing, const char *name)
{
	char *copy = xstrdup(folders), *rest = *folders ? copy : NULL, *found = NULL;

	for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
		bool is_relative = !strncmp(folder, ORIGIN, strlen(ORIGIN));
		char *path =
			xasprintf("%.*s%s/%s", is_relative ? (int)(basename(needing) - needing) : 0,
				  needing, folder + (is_relative ? strlen(ORIGIN) : 0), name);

		found = realpath(path, NULL);
		free(path);
	}
	free(copy);
	return found;
}

static char *find_library(const char *run_path, const char *needing, const char *name)
{
	char *found = find_in_run_path(run_path, needing, name), *way;

	if (found || !(way = resolve_file(name)))
		return found;
	found = realpath(way, NULL);
	free(way);
	return found;
}

// Takes the path.
static void add_once(path_list *paths, char *path)
{
	bool is_new = path && paths->count < LIBRARIES_MAX;

	vec_each(known, paths)
		is_new = is_new && strcmp(*known, path) != 0;
	if (is_new)
		vec_push(paths, path);
	else
		free(path);
}

static void add_needed_by(const char *needing, path_list *paths)
{
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, needing);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	Elf_Scn *section = image_section_of_type(elf, SHT_DYNAMIC);
	Elf_Data *dynamic = image_section_data(section);
	const char *run_path = "", *name;
	GElf_Shdr header = { 0 };
	GElf_Dyn entry;

	gelf_getshdr(section, &header);
	for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
			run_path = elf_strptr(elf, header.sh_link, entry.d_un.d_val) ?: "";
	for (int i = 0; i < LIBRARIES_MAX && gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_NEEDED &&
		    (name = elf_strptr(elf, header.sh_link, entry.d_un.d_val)))
			add_once(paths, find_library(run_path, needing, name));
	elf_end(elf);
}

void needed_libraries(const char *program, path_list *paths)
{
	elf_version(EV_CURRENT);
	add_needed_by(program, paths);
	for (size_t i = 0; i < paths->count; i++)
		add_needed_by(paths->items[i], paths);
}
