#include "stack/perf_map.h"

#include "common/text.h"
#include "elf/image.h"
#include "stack/symbol_name.h"

#include <ctype.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/stat.h>

enum { BLOCK_SIZE = 1 << 16, TAIL_SIZE = 256, ENTRY_OVERHEAD = 48 };

struct named_code {
	uint64_t start, last;
	const char *interned; // once a frame has it
	char name[];
};

// Entries in the tree never overlap, so one that does with the key counts as equal to it.
static int compare_ranges(const void *left, const void *right)
{
	const struct named_code *a = left, *b = right;

	return (a->start > b->last) - (a->last < b->start);
}

static size_t bytes_of(const struct named_code *entry)
{
	return sizeof *entry + strlen(entry->name) + ENTRY_OVERHEAD;
}

static void forget(struct perf_map *map)
{
	tdestroy(map->entries, free);
	map->entries = NULL;
	map->bytes = map->offset = 0;
}

// New code that overlaps older code has taken its place.
static void add_entry(struct perf_map *map, struct named_code *entry)
{
	for (struct named_code **found; (found = tfind(entry, &map->entries, compare_ranges));) {
		struct named_code *old = *found;

		tdelete(old, &map->entries, compare_ranges);
		map->bytes -= bytes_of(old);
		free(old);
	}
	if (map->bytes < map->bytes_max && tsearch(entry, &map->entries, compare_ranges)) {
		map->bytes += bytes_of(entry);
	} else {
		map->flaw = "has too many lines";
		free(entry);
	}
}

// Also takes the blanks after it. strtoull alone would accept a sign.
static bool take_number(char **at, uint64_t *number)
{
	if (!isxdigit((unsigned char)**at))
		return false;
	errno = 0;
	*number = strtoull(*at, at, 16);
	if (errno || !isblank((unsigned char)**at))
		return false;
	*at += strspn(*at, " \t");
	return true;
}

// A line of any other form is passed over, as perf does.
static void take_line(struct perf_map *map, char *line)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	uint64_t start, size;
	struct named_code *entry;
	size_t length;

	if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
		line += strlen(byte_order_mark);
	line += strspn(line, " \t");
	if (!take_number(&line, &start) || !take_number(&line, &size) || !size ||
	    size - 1 > UINT64_MAX - start)
		return;
	for (length = strlen(line); length && isspace((unsigned char)line[length - 1]);)
		length--;
	if (!length)
		return;
	if (length >= SYMBOL_NAME_MAX) {
		length = text_whole_characters(line, SYMBOL_NAME_MAX - sizeof "...");
		length = stpcpy(line + length, "...") - line;
	}
	entry = xcalloc(1, sizeof *entry + length + 1);
	entry->start = start;
	entry->last = start + (size - 1);
	memcpy(entry->name, line, length);
	add_entry(map, entry);
}

// A last line that has no end yet is left for the next time. Of a line that is longer than a block,
// the first block counts.
static void read_lines(struct perf_map *map, int fd, bool starts_in_line)
{
	char *block = xcalloc(1, BLOCK_SIZE + 1);
	ssize_t size;

	while (map->offset < map->size && (size = pread(fd, block, BLOCK_SIZE, map->offset)) > 0) {
		char *line = block;

		for (char *end; (end = memchr(line, '\n', block + size - line)); line = end + 1) {
			*end = '\0';
			if (!starts_in_line)
				take_line(map, line);
			starts_in_line = false;
		}
		if (line == block && size < BLOCK_SIZE)
			break;
		if (line == block) {
			if (!starts_in_line)
				take_line(map, line);
			starts_in_line = true;
			line += size;
		}
		map->offset += line - block;
	}
	free(block);
}

static uint64_t hash_tail(const struct perf_map *map, int fd)
{
	char tail[TAIL_SIZE];
	off_t size = MIN(map->offset, TAIL_SIZE);

	return pread(fd, tail, size, map->offset - size) == size ? index_hash(tail, size)
								 : ~map->tail_hash;
}

static const char *flaw_of(const struct perf_map *map, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_nlink != 1)
		return "is a link, or no regular file";
	if (status->st_uid && status->st_uid != map->owner)
		return "belongs to another user";
	return status->st_mtime < map->born ? "is older than the process" : NULL;
}

static bool is_unchanged(const struct perf_map *map, const struct stat *status)
{
	return status->st_ino == map->inode && status->st_size == map->size &&
	       status->st_ctim.tv_sec == map->changed.tv_sec &&
	       status->st_ctim.tv_nsec == map->changed.tv_nsec;
}

static void read_changes(struct perf_map *map, int fd, const struct stat *status)
{
	bool skips;

	if (status->st_ino != map->inode || status->st_size <= map->size ||
	    hash_tail(map, fd) != map->tail_hash)
		forget(map);
	map->flaw = NULL;
	map->inode = status->st_ino;
	map->size = status->st_size;
	map->changed = status->st_ctim;
	// The newest lines are the likeliest to be in use.
	if ((skips = (size_t)(map->size - map->offset) > map->bytes_max)) {
		forget(map);
		map->offset = map->size - (off_t)map->bytes_max;
		map->flaw = "is too large to read in full";
	}
	read_lines(map, fd, skips);
	map->tail_hash = hash_tail(map, fd);
}

// What was read from a file stays when that is deleted, as a program may do at its exit.
void perf_map_update(struct perf_map *map)
{
	char name[32];
	struct stat status;
	const char *flaw;

	snprintf(name, sizeof name, "perf-%d.map", map->pid);

	AUTO_CLOSE int handle = openat(map->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	flaw = handle < 0 || fstat(handle, &status) ? "is missing" : flaw_of(map, &status);
	if (flaw) {
		map->flaw = flaw;
	} else if (!is_unchanged(map, &status)) {
		AUTO_CLOSE int fd = reopen_regular_file(handle);

		if (fd < 0)
			map->flaw = "cannot be read";
		else
			read_changes(map, fd, &status);
	}
}

const char *perf_map_find(struct perf_map *map, struct name_table *names, uint64_t address)
{
	struct named_code **found = tfind(&(struct named_code){ .start = address, .last = address },
					  &map->entries, compare_ranges);

	if (found && !(*found)->interned)
		(*found)->interned = names_intern(names, (*found)->name);
	return found ? (*found)->interned : NULL;
}

void perf_map_free(struct perf_map *map)
{
	forget(map);
	close_pointee(&map->folder);
}
