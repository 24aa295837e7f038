#include "dwarf/qualify.h"
#include "dwarf/scope.h"

static void debug_info_free(struct debug_info *info)
{
	scope_forget_functions(info);
	qualify_free(info);
	hashed_free(&info->units_without_types, NULL);
	hashed_free(&info->names, free);
	hashed_free(&info->types_by_die, NULL);
	type_pool_free(&info->types);
	vec_free(&info->slots);
	location_pool_free(&info->locations);
	dwarf_cfi_end(info->eh_frame);
	debug_data_close(&info->data);
	free(info->why_missing);
	free(info);
}

struct debug_info *debug_info_of(struct usdt_file *file, struct debug_enumerations *enumerations)
{
	if (!file->debug_info) {
		const struct image *image = usdt_file_image(file);
		struct debug_info info = { .file = file,
					   .image = image,
					   .arch = arch_of(&image->header),
					   .enumerations = enumerations };

		file->debug_info = xmemdup(&info, sizeof info);
		file->free_debug_info = debug_info_free;
	}
	return file->debug_info;
}

// One caller may pass over a failure in silence, so each gets the message.
int debug_info_open(struct debug_info *info)
{
	const struct usdt_file *file = info->file;

	if (!info->arch)
		return -ENOENT;
	if (!info->has_tried_to_open)
		info->open_error = diag_captured(
			&info->open_message,
			debug_data_open(&info->data, info->image->fd, file->path, file->root,
					DEBUG_USE_VARIABLES | DEBUG_USE_LINES));
	info->has_tried_to_open = true;
	if (info->open_error && info->open_error != -ENOENT)
		diag_note("%s", info->open_message.text);
	return info->open_error;
}

const char *debug_info_why_missing(struct debug_info *info, uint64_t address)
{
	const char *path = info->file->path;
	struct diag_message ignored;
	int error = diag_captured(&ignored, debug_info_open(info));
	Dwarf_Die unit;

	if (!error && diag_captured(&ignored, units_find(&info->data, address, &unit)) != -ENOENT)
		return NULL;
	if (error && error != -ENOENT)
		return info->open_message.text;
	if (info->data.complaint)
		return info->data.complaint;
	free(info->why_missing);
	if (error)
		info->why_missing = xasprintf(
			"%s has no debug data; build it with -g, or install its debug package",
			path);
	else if (info->data.has_split_units)
		info->why_missing = xasprintf(
			"%s has split DWARF, which is not read; build it without -gsplit-dwarf",
			path);
	else
		info->why_missing = xasprintf(
			"that part of %s has no debug data; build its source file with -g", path);
	return info->why_missing;
}
