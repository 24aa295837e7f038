#include "stack/module.h"

#include "common/clock.h"
#include "stack/symbol_name.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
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
	source_frames_close(&module->source);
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
	while (table->idle)
		module_free(table, leave_idle(table, table->idle));
}

static bool is_unchanged_file(const struct module *module)
{
	return module->fd >= 0 && hash_head(module->fd) == module->head_hash;
}

static int root_of(const struct module *module)
{
	return module->root ? module->root->fd : -1;
}

struct module_image *module_image_of(struct module *module)
{
	if (module->has_image)
		return &module->image;
	module->has_image = true;
	if (module->fd < 0 && is_vdso(module->path))
		module_image_read_vdso(&module->image);
	else if (is_unchanged_file(module))
		module_image_read(&module->image, module->fd, module->path, root_of(module));
	return &module->image;
}

void module_read_all(struct module *module)
{
	if (module_image_of(module)->arch && !module->has_source && is_unchanged_file(module))
		source_frames_open(&module->source, module->fd, module->path, root_of(module));
	module->has_source = true;
}

static void tell_of_missing_lines(struct module *module)
{
	const struct debug_data *data = &module->source.data;

	if ((data->own.dwarf && !data->has_split_units) || module->has_told_of_lines ||
	    !module->is_file)
		return;
	module->has_told_of_lines = true;
	diag_note("stacks lack lines for %s; build it %s", module->path,
		  data->own.dwarf ? "without -gsplit-dwarf"
				  : "with -g, or install its debug package");
}

void module_finish_reading(struct module_table *table, struct module *module)
{
	module->is_read = true;
	if (module->has_source)
		close_files(table, module);
}

const struct code_point *module_find_point(const struct module *module, struct point_key key)
{
	struct code_point *point;

	HASH_FIND(hh, module->points, &key, sizeof key, point);
	return point;
}

static void name_offset(char name[SYMBOL_NAME_MAX], const struct module *module, uint64_t offset)
{
	snprintf(name, SYMBOL_NAME_MAX, "%s+0x%" PRIx64, basename(module->path), offset);
}

// `function` is the one that has the symbol.
static const char *name_frame(struct name_table *names, const struct source_frame *frame,
			      const char *function, bool has_lines)
{
	char inlined[SYMBOL_NAME_MAX], name[SYMBOL_NAME_MAX + PATH_MAX + 64];
	char *end;

	if (frame->symbol)
		symbol_name(inlined, frame->symbol);
	end = stpcpy(name, frame->symbol ? inlined : function);
	if (frame->file)
		end += sprintf(end, " at %.*s:%u", PATH_MAX, frame->file, frame->line);
	if (frame->symbol && has_lines)
		stpcpy(end, " (inlined)");
	return names_intern(names, name);
}

void module_add_point(struct module *module, struct name_table *names, struct point_key key)
{
	const struct module_image *image = &module->image;
	source_frame_list frames = { 0 };
	struct frame_rule *rule = NULL;
	char function[SYMBOL_NAME_MAX];
	const char *symbol = NULL;
	struct code_point *point;
	uint64_t address;

	module_read_all(module);
	if (module_image_address(image, key.offset, &address)) {
		rule = module_image_describe(image, address, &symbol);
		source_frames_at(&module->source, address, key.has_lines, &frames);
		if (key.has_lines && !frames.items->file)
			tell_of_missing_lines(module);
	} else {
		vec_push(&frames, (struct source_frame){ 0 });
	}
	if (symbol)
		symbol_name(function, symbol);
	else
		name_offset(function, module, key.offset);
	point = xcalloc(1, sizeof *point + frames.count * sizeof *point->names);
	point->key = key;
	point->rule = rule;
	// As in a debugger, the C library's start-up code above main is left out.
	point->is_outermost = strcmp(function, "main") == 0 || strcmp(function, "_start") == 0;
	vec_each(frame, &frames)
		point->names[point->name_count++] =
			name_frame(names, frame, function, key.has_lines);
	HASH_ADD(hh, module->points, key, sizeof key, point);
	vec_free(&frames);
}

const char *module_name_address(struct module *module, struct name_table *names, uint64_t address)
{
	struct module_image *image = module_image_of(module);
	char name[SYMBOL_NAME_MAX + sizeof "+0x" + 2 * sizeof address];
	const struct function *symbol;
	uint64_t offset;

	if (!module_image_offset(image, address, &offset))
		return NULL;
	if (!(symbol = module_image_symbol(image, address))) {
		name_offset(name, module, offset);
	} else {
		symbol_name(name, symbol->name);
		if (address != symbol->start)
			sprintf(strchr(name, '\0'), "+0x%" PRIx64, address - symbol->start);
	}
	return names_intern(names, name);
}
