// Kernel tracepoints, whose formats name and type their arguments.
#include "common/procfs.h"
#include "common/tracefs.h"
#include "source/source.h"

#include <event-parse.h>
#include <fcntl.h>
#include <string.h>

enum { ELEMENTS_MAX = 8 };

static struct argument *add_argument(struct site *site, char *name, int offset, int size,
				     bool is_signed)
{
	struct argument *argument;

	if (site->argument_count == FIELDS_MAX) {
		diag_note("%s:%s has more than %d fields; %s is left out", site->provider,
			  site->name, FIELDS_MAX, name);
		free(name);
		return NULL;
	}
	argument = &site->arguments[site->argument_count++];
	argument->parameter = (struct parameter){
		.name = name, .kind = PARAMETER_INTEGER, .size = size, .is_signed = is_signed
	};
	argument->operand = (struct operand){ .text = name,
					      .kind = OPERAND_MEMORY,
					      .size = size,
					      .is_signed = is_signed,
					      .base = { .number = 0, .size = 8 },
					      .index.number = REGISTER_NONE,
					      .address_size = 8,
					      .displacement = offset };
	return argument;
}

static bool is_integer_size(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

// A system call's arguments all take 8 bytes, whatever their type says.
static void type_scalar(struct parameter *parameter, const char *type)
{
	const char *plain = strncmp(type, "const ", 6) == 0 ? type + 6 : type;
	bool is_signed;
	uint8_t size;

	// The kernel's timer_t is a number, whereas glibc's is a pointer.
	if (!strcmp(plain, "timer_t"))
		plain = "int";
	if (strchr(plain, '*')) {
		// Without const it is a buffer that is yet to be filled.
		parameter->kind = plain != type && strcmp(plain, "char *") == 0 ? PARAMETER_STRING
										: PARAMETER_POINTER;
	} else if (signature_integer_type(plain, strlen(plain), &size, &is_signed) &&
		   (size ?: 8) <= parameter->size) {
		parameter->size = size;
		parameter->is_signed = is_signed;
	}
}

static void add_field(struct site *site, const struct tep_format_field *field)
{
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED,
	     is_array = field->flags & TEP_FIELD_IS_ARRAY;
	bool is_string =
		strncmp(field->type +
				(field->flags & TEP_FIELD_IS_DYNAMIC ? strlen("__data_loc ") : 0),
			"char", 4) == 0;
	struct argument *argument;

	// Newer kernels copy a system call's strings into its event, but not into what BPF gets.
	if ((field->flags & TEP_FIELD_IS_DYNAMIC) && strcmp(site->provider, "syscalls") == 0)
		return;
	if (is_array && field->elementsize > 1 && is_integer_size(field->elementsize) &&
	    field->arraylen && field->arraylen <= ELEMENTS_MAX) {
		for (unsigned i = 0; i < field->arraylen; i++)
			add_argument(site, xasprintf("%s[%u]", field->name, i),
				     (int)(field->offset + i * field->elementsize),
				     (int)field->elementsize, is_signed);
		return;
	}
	argument = add_argument(site, xstrdup(field->name), field->offset,
				is_integer_size(field->size) ? field->size : 8, is_signed);
	if (!argument)
		return;
	if ((field->flags & TEP_FIELD_IS_RELATIVE) || !field->size) {
		argument->operand.kind = OPERAND_UNREADABLE;
	} else if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		argument->shape = is_string ? SHAPE_LOCATED_STRING : SHAPE_LOCATED_BYTES;
		argument->operand.is_signed = false;
	} else if (is_array || !is_integer_size(field->size)) {
		argument->shape = is_string ? SHAPE_CHAR_ARRAY : SHAPE_BYTE_ARRAY;
		argument->array_size = field->size;
		argument->operand.kind = OPERAND_VALUE;
		argument->operand.size = 8;
	} else {
		type_scalar(&argument->parameter, field->type);
		// As in write(2), whose text has no NUL.
		if (argument->parameter.kind == PARAMETER_STRING && field->next &&
		    strcmp(field->next->type, "size_t") == 0) {
			argument->parameter.kind = PARAMETER_COUNTED_STRING;
			argument->parameter.length_index = site->argument_count;
		}
	}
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

static int visit(int tracefs, const char *group, const char *name, site_handler *handler,
		 void *context)
{
	struct site site = {
		.source = &tracepoint_source, .provider = group, .name = name, .pointer_size = 8
	};
	char *path = xasprintf("events/%s/%s/format", group, name), *format;
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	size_t size;
	int error;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(parser, sizeof(long));
	if ((format = read_file_at(tracefs, path, &size)))
		tep_parse_format(parser, &event, format, size, group);
	if (event) {
		site.tracepoint_id = event->id;
		for (const struct tep_format_field *field = event->format.fields; field;
		     field = field->next)
			add_field(&site, field);
		error = handler(context, &site);
	} else {
		error = diag_error(EBADMSG,
				   "cannot read the format of tracepoint %s:%s; leave it out",
				   group, name);
	}
	for (size_t i = 0; i < site.argument_count; i++)
		free(site.arguments[i].parameter.name);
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
					  .each_site = each_site,
					  .describe = check_signatures };
