#include "stack/module.h"

#include "common/clock.h"
#include "stack/symbol_name.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <utlist.h>

// Short processes come back for the same files, so some stay in memory with nobody mapping them.
enum { IDLE_MAX = 32 };
enum { HEAD_SIZE = 1024 }; // as a rule, the headers and the build id

struct module_root {
	struct module_key key;
	int fd;
	size_t users;
	UT_hash_handle hh;
};

struct module_name {
	UT_hash_handle hh;
	char text[];
};

static struct module_root *root_get(struct module_table *table, int fd)
{
	struct module_key key = { 0 };
	struct module_root *root;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0)
		return NULL;
	key.device = status.st_dev;
	key.inode = status.st_ino;
	HASH_FIND_BYHASHVALUE(hh, table->roots, &key, sizeof key, (unsigned)key.inode, root);
	if (!root) {
		root = xcalloc(1, sizeof *root);
		root->key = key;
		root->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		HASH_ADD_BYHASHVALUE(hh, table->roots, key, sizeof key, (unsigned)key.inode, root);
	}
	root->users++;
	return root;
}

static void close_files(struct module_table *table, struct module *module)
{
	struct module_root *root = module->root;

	close_pointee(&module->fd);
	module->fd = -1;
	module->root = NULL;
	if (!root || --root->users)
		return;
	HASH_DEL(table->roots, root);
	close_pointee(&root->fd);
	free(root);
}

// Tells a file that was rewritten from one that was only touched.
static unsigned hash_head(int fd)
{
	char head[HEAD_SIZE] = "";
	unsigned hash = 0;

	if (pread(fd, head, sizeof head, 0) > 0)
		HASH_VALUE(head, sizeof head, hash);
	return hash;
}

static bool is_vdso(const char *path)
{
	return strcmp(path, "[vdso]") == 0;
}

static bool identify(const struct code_mapping *mapping, const char *path, struct module_key *key)
{
	struct stat status;
	unsigned hash;

	if (mapping->fd >= 0 && fstat(mapping->fd, &status) == 0) {
		*key = (struct module_key){ status.st_dev, status.st_ino, status.st_size,
					    status.st_ctim.tv_sec * NS_PER_S +
						    status.st_ctim.tv_nsec };
		return true;
	}
	// A file that could not be opened still gives its name to frames. perf says "//anon".
	HASH_VALUE(path, strlen(path), hash);
	*key = (struct module_key){ .inode = hash, .size = strlen(path) };
	return is_vdso(path) || (path[0] == '/' && path[1] != '/');
}

static struct module *module_new(struct module_table *table, const struct code_mapping *mapping,
				 const char *path, const struct module_key *key)
{
	struct module *module = xcalloc(1, sizeof *module);

	module->key = *key;
	module->path = xstrdup(path);
	module->fd = fcntl(mapping->fd, F_DUPFD_CLOEXEC, 0);
	if (module->fd < 0 && mapping->fd >= 0)
		diag_note("stacks will lack the functions of %s: %m; raise `ulimit -n`", path);
	module->is_file = mapping->fd >= 0;
	module->head_hash = hash_head(module->fd);
	module->root = root_get(table, mapping->root);
	HASH_ADD(hh, table->modules, key, sizeof *key, module);
	return module;
}

static void module_free(struct module_table *table, struct module *module)
{
	struct code_point *point = module->points, *next;

	HASH_CLEAR(hh, module->points);
	for (; point; point = next) {
		next = point->hh.next;
		cfi_rule_free(point->rule);
		free(point);
	}
	HASH_DEL(table->modules, module);
	close_files(table, module);
	module_image_free(&module->image);
	free(module->path);
	free(module);
}

static struct module *leave_idle(struct module_table *table, struct module *module)
{
	DL_DELETE(table->idle, module);
	table->idle_count--;
	return module;
}

struct module *module_get(struct module_table *table, const struct code_mapping *mapping)
{
	const char *path = mapping->path ? mapping->path : "";
	struct module_key key;
	struct module *module;

	if (!identify(mapping, path, &key))
		return NULL;
	HASH_FIND(hh, table->modules, &key, sizeof key, module);
	if (!module)
		module = module_new(table, mapping, path, &key);
	else if (!module->users)
		leave_idle(table, module);
	module->users++;
	return module;
}

void module_hold(struct module *module)
{
	if (module)
		module->users++;
}

void module_release(struct module_table *table, struct module *module)
{
	if (!module || --module->users)
		return;
	if (!module->is_read) {
		module_free(table, module);
		return;
	}
	DL_APPEND(table->idle, module);
	if (++table->idle_count > IDLE_MAX)
		module_free(table, leave_idle(table, table->idle));
}

void module_table_free(struct module_table *table)
{
	struct module_name *name = table->names, *next;

	while (table->idle)
		module_free(table, leave_idle(table, table->idle));
	HASH_CLEAR(hh, table->names);
	for (; name; name = next) {
		next = name->hh.next;
		free(name);
	}
}

void module_read(struct module *module)
{
	if (module->fd < 0 && is_vdso(module->path))
		module_image_read_vdso(&module->image);
	else if (module->fd >= 0 && hash_head(module->fd) == module->head_hash)
		module_image_read(&module->image, module->fd, module->path,
				  module->root ? module->root->fd : -1);
}

void module_finish_reading(struct module_table *table, struct module *module)
{
	module->is_read = true;
	close_files(table, module);
}

static const char *intern(struct module_table *table, const char *text)
{
	size_t length = strlen(text);
	struct module_name *name;

	HASH_FIND(hh, table->names, text, length, name);
	if (!name) {
		name = xcalloc(1, sizeof *name + length + 1);
		memcpy(name->text, text, length + 1);
		HASH_ADD_KEYPTR(hh, table->names, name->text, length, name);
	}
	return name->text;
}

const struct code_point *module_point(struct module_table *table, struct module *module,
				      uint64_t offset)
{
	char name[SYMBOL_NAME_MAX];
	struct code_point *point;
	const char *symbol;

	HASH_FIND(hh, module->points, &offset, sizeof offset, point);
	if (point)
		return point;
	point = xcalloc(1, sizeof *point);
	point->offset = offset;
	point->rule = module_image_describe(&module->image, offset, &symbol);
	if (symbol)
		symbol_name(name, symbol);
	else
		snprintf(name, sizeof name, "%s+0x%" PRIx64, basename(module->path), offset);
	point->name = intern(table, name);
	// As in a debugger, the C library's start-up code above main is left out.
	point->is_outermost = strcmp(name, "main") == 0 || strcmp(name, "_start") == 0;
	HASH_ADD(hh, module->points, offset, sizeof offset, point);
	return point;
}
