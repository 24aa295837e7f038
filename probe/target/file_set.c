#include "target/file_set.h"

#include "common/hash.h"
#include "common/memory.h"

#include <inttypes.h>
#include <sys/stat.h>

struct seen_file {
	char *key;
	void *value;
	UT_hash_handle hh;
};

void **file_set_value(struct file_set *set, uint64_t device, uint64_t inode, const char *path)
{
	char *key = xasprintf("%" PRIx64 " %" PRIx64 " %s", device, inode, path);
	struct seen_file *file;

	HASH_FIND_STR(set->files, key, file);
	if (file) {
		free(key);
		return &file->value;
	}
	file = xmemdup(&(struct seen_file){ .key = key }, sizeof *file);
	HASH_ADD_KEYPTR(hh, set->files, key, strlen(key), file);
	return &file->value;
}

void **file_set_value_of(struct file_set *set, int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return file_set_value(set, status.st_dev, status.st_ino, "");
}

bool file_set_add(struct file_set *set, int fd)
{
	void **value = file_set_value_of(set, fd);
	bool is_new = !*value;

	*value = set;
	return is_new;
}

static void free_file(struct seen_file *file)
{
	free(file->key);
	free(file);
}

void file_set_free(struct file_set *set)
{
	HASH_FREE_ALL(set->files, free_file);
}
