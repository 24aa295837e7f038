// Kernel tracepoints, whose formats name and type their arguments.
#include "common/procfs.h"
#include "common/tracefs.h"
#include "query/c_base_type.h"
#include "query/enumeration.h"
#include "query/system_names.h"
#include "source/source.h"

#include <event-parse.h>
#include <fcntl.h>
#include <string.h>

enum { ELEMENTS_MAX = 8 };

static bool is_integer_size(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

// Takes the name.
static void add_argument(struct site *site, char *name, const struct type *type,
			 struct operand operand)
{
	if (site->argument_count == FIELDS_MAX) {
		diag_note("%s:%s has more than %d fields; %s is left out", site->provider,
			  site->name, FIELDS_MAX, name);
		free(name);
		return;
	}
	operand.text = name;
	site_add_argument(site, name, type, operand);
}

static struct operand operand_in_record(unsigned offset, unsigned size, bool is_signed)
{
	return (struct operand){ .kind = OPERAND_MEMORY,
				 .size = is_integer_size(size) ? size : 8,
				 .is_signed = is_signed,
				 .base = { .number = TRACEPOINT_RECORD_REGISTER, .size = 8 },
				 .index.number = REGISTER_NONE,
				 .address_size = 8,
				 .displacement = offset };
}

// `index` is that of the field's argument.
static const struct type *pointer_type(type_pool *types, const struct tep_format_field *field,
				       size_t index)
{
	// Without const it is a buffer that is yet to be filled.
	if (strcmp(field->type, "const char *") != 0)
		return &type_void_pointer;
	// As in write(2), whose text has no NUL.
	if (field->next && strcmp(field->next->type, "size_t") == 0)
		return type_add(types, (struct type){ .kind = TYPE_COUNTED_TEXT,
						      .target = &type_char,
						      .length_index = index + 1 });
	return type_pointer_to(types, &type_char);
}

// A system call's arguments all take 8 bytes, so the name of their type knows better.
static const struct type *integer_type(const struct tep_format_field *field,
				       const struct type *stored)
{
	const char *name = field->type + (strncmp(field->type, "const ", 6) == 0 ? 6 : 0);
	// The kernel's timer_t is a number, whereas glibc's is a pointer.
	const struct type *named =
		strcmp(name, "timer_t") == 0 ? &type_s32 : c_base_type(name, strlen(name));

	return named && type_is_integer(named) && type_size(named, 8) <= stored->size ? named
										      : stored;
}

static const struct type *array_type(type_pool *types, const struct tep_format_field *field)
{
	bool is_dynamic = field->flags & TEP_FIELD_IS_DYNAMIC;
	const char *element = field->type + (is_dynamic ? strlen("__data_loc ") : 0);

	return type_add(
		types,
		(struct type){ .kind = is_dynamic ? TYPE_DYNAMIC_ARRAY : TYPE_ARRAY,
			       .target = strncmp(element, "char", 4) == 0 ? &type_char : &type_u8,
			       .count = is_dynamic ? 0 : field->size });
}

static bool is_short_array_of_numbers(const struct tep_format_field *field)
{
	return (field->flags & TEP_FIELD_IS_ARRAY) && field->elementsize > 1 &&
	       is_integer_size(field->elementsize) && field->arraylen &&
	       field->arraylen <= ELEMENTS_MAX;
}

static bool is_for_any_system_call(const struct site *site)
{
	return strcmp(site->provider, "raw_syscalls") == 0;
}

static void add_field(struct site *site, type_pool *types, const struct tep_format_field *field)
{
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
	struct operand operand = operand_in_record(field->offset, field->size, is_signed);
	const struct type *type = type_integer(operand.size, is_signed);

	// Newer kernels copy a system call's strings into its event, but not into what BPF gets.
	if ((field->flags & TEP_FIELD_IS_DYNAMIC) && strcmp(site->provider, "syscalls") == 0)
		return;
	if (is_short_array_of_numbers(field)) {
		for (unsigned i = 0; i < field->arraylen; i++)
			add_argument(site, xasprintf("%s[%u]", field->name, i),
				     type_integer(field->elementsize, is_signed),
				     operand_in_record(field->offset + i * field->elementsize,
						       field->elementsize, is_signed));
		return;
	}
	if ((field->flags & TEP_FIELD_IS_RELATIVE) || !field->size) {
		operand.kind = OPERAND_UNREADABLE;
	} else if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		type = array_type(types, field);
		operand.is_signed = false;
	} else if ((field->flags & TEP_FIELD_IS_ARRAY) || !is_integer_size(field->size)) {
		type = array_type(types, field);
		operand.kind = OPERAND_VALUE;
		operand.size = 8;
	} else if (strchr(field->type, '*')) {
		type = pointer_type(types, field, site->argument_count);
	} else if (is_for_any_system_call(site) && strcmp(field->name, "id") == 0) {
		type = system_call_type(site->pointer_size);
	} else {
		type = integer_type(field, type);
	}
	add_argument(site, xstrdup(field->name), type, operand);
}

// A line from `list` can be typed back, but no other signature can change what the kernel declares.
static int check_signatures(struct site *site, const struct question *question)
{
	int error = 0;

	vec_each(pattern, &question->patterns) {
		if (error || !pattern->tracepoint_fields ||
		    !pattern_matches(pattern, site->provider, site->name))
			continue;

		char *fields = site_declarations(site);
		if (strcmp(fields, pattern->tracepoint_fields) != 0)
			error = diag_error(
				EINVAL,
				"tracepoint:%s:%s takes no signature but its own, which is (%s); leave it out",
				site->provider, site->name, fields);
		free(fields);
	}
	return error;
}

static void add_fields(struct site *site, type_pool *types, const struct tep_event *event)
{
	site->tracepoint.id = event->id;
	for (const struct tep_format_field *field = event->format.fields; field;
	     field = field->next)
		add_field(site, types, field);
}

static void free_names(struct site *site)
{
	for (size_t i = 0; i < site->argument_count; i++)
		free(site->arguments[i].name);
}

static int visit(int tracefs, const char *group, const char *name, site_handler *handler,
		 void *context)
{
	struct site site = {
		.source = &tracepoint_source, .provider = group, .name = name, .pointer_size = 8
	};
	struct site for_32_bit = site;
	char *path = xasprintf("events/%s/%s/format", group, name), *format;
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	type_pool types = { 0 };
	size_t size;
	int error;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(parser, sizeof(long));
	if ((format = read_file_at(tracefs, path, &size)))
		tep_parse_format(parser, &event, format, size, group);
	if (event) {
		add_fields(&site, &types, event);
		if (is_for_any_system_call(&site)) {
			for_32_bit.pointer_size = 4;
			add_fields(site.tracepoint.for_32_bit = &for_32_bit, &types, event);
		}
		error = handler(context, &site);
	} else {
		error = diag_error(EBADMSG,
				   "cannot read the format of tracepoint %s:%s; leave it out",
				   group, name);
	}
	free_names(&site);
	free_names(&for_32_bit);
	type_pool_free(&types);
	tep_free(parser);
	free(format);
	free(path);
	return error;
}

// No tracepoint can be loaded later, so a pattern that names none is an error at once.
static int require_matches(struct search *search)
{
	struct sought *unmatched = search_unmatched(search, SOURCE_TRACEPOINT);

	if (!unmatched)
		return 0;

	DIAG_ORIGIN(unmatched->question->origin);
	return diag_error(
		ENOENT, "no such tracepoint: %s%s; usdtprobe list 'tracepoint:*:*' shows them all",
		unmatched->pattern->text, nearest_describe(&unmatched->nearest));
}

static int each_site(struct search *search, struct usdt_file *file, site_handler *handler,
		     void *context)
{
	AUTO_CLOSE int tracefs = tracefs_open_root();
	char *names, *rest;
	int error = 0;

	(void)file;
	if (tracefs < 0)
		return tracefs;
	if (!(rest = names = read_file_at(tracefs, "available_events", NULL)))
		return diag_errno("cannot list the tracepoints: %m; run with sudo");
	for (char *name, *group;
	     !error && (name = strsep(&rest, "\n")) && (group = strsep(&name, ":")) && name;)
		if (search_offer(search, SOURCE_TRACEPOINT, group, name))
			error = visit(tracefs, group, name, handler, context);
	free(names);
	return error ?: require_matches(search);
}

const struct source tracepoint_source = { .kind = SOURCE_TRACEPOINT,
					  .arguments_max = FIELDS_MAX,
					  .each_site = each_site,
					  .describe = check_signatures };
