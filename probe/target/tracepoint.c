#include "target/tracepoint.h"

#include "common/tracefs.h"
#include "query/nearest.h"

#include <event-parse.h>
#include <fcntl.h>
#include <string.h>

enum { ELEMENTS_MAX = 8 };

static struct argument *add_argument(struct source *source, char *name, int offset, int size,
				     bool is_signed)
{
	struct argument *argument;

	if (source->argument_count == FIELDS_MAX) {
		diag_note("%s:%s has more than %d fields; %s is left out", source->provider,
			  source->name, FIELDS_MAX, name);
		free(name);
		return NULL;
	}
	argument = &source->arguments[source->argument_count++];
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

static void add_field(struct source *source, const struct tep_format_field *field)
{
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED,
	     is_array = field->flags & TEP_FIELD_IS_ARRAY;
	bool is_string =
		strncmp(field->type +
				(field->flags & TEP_FIELD_IS_DYNAMIC ? strlen("__data_loc ") : 0),
			"char", 4) == 0;
	struct argument *argument;

	// Newer kernels copy a system call's strings into its event, but not into what BPF gets.
	if ((field->flags & TEP_FIELD_IS_DYNAMIC) && strcmp(source->provider, "syscalls") == 0)
		return;
	if (is_array && field->elementsize > 1 && is_integer_size(field->elementsize) &&
	    field->arraylen && field->arraylen <= ELEMENTS_MAX) {
		for (unsigned i = 0; i < field->arraylen; i++)
			add_argument(source, xasprintf("%s[%u]", field->name, i),
				     (int)(field->offset + i * field->elementsize),
				     (int)field->elementsize, is_signed);
		return;
	}
	argument = add_argument(source, xstrdup(field->name), field->offset,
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
			argument->parameter.length_index = source->argument_count;
		}
	}
}

// A line from `list` can be typed back, but no other signature can change what the kernel declares.
static int check_signatures(const struct query *query, const struct source *source)
{
	int status = 0;

	vec_each(pattern, &query->patterns) {
		if (status || !pattern->tracepoint_fields ||
		    !pattern_matches(pattern, source->provider, source->name))
			continue;

		char *fields = source_declarations(source);
		if (strcmp(fields, pattern->tracepoint_fields) != 0)
			status = diag_fail(
				"tracepoint:%s:%s takes no signature but its own, which is (%s); leave it out",
				source->provider, source->name, fields);
		free(fields);
	}
	return status;
}

static int describe(const struct query *query, int tracefs, const char *group, const char *name,
		    tracepoint_handler *handler, void *context)
{
	struct source source = {
		.provider = group, .name = name, .pointer_size = 8, .is_tracepoint = true
	};
	char *path = xasprintf("events/%s/%s/format", group, name), *format;
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	size_t size;
	int status;

	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(parser, sizeof(long));
	if ((format = read_file_at(tracefs, path, &size)))
		tep_parse_format(parser, &event, format, size, group);
	for (const struct tep_format_field *field = event ? event->format.fields : NULL; field;
	     field = field->next)
		add_field(&source, field);
	status = event ? check_signatures(query, &source) ?: handler(context, &source, event->id)
		       : diag_fail("cannot read the format of tracepoint %s:%s; leave it out",
				   group, name);
	for (size_t i = 0; i < source.argument_count; i++)
		free(source.arguments[i].parameter.name);
	tep_free(parser);
	free(format);
	free(path);
	return status;
}

int tracepoints_each(const struct query *query, tracepoint_handler *handler, void *context)
{
	AUTO_CLOSE int tracefs = tracefs_open_root();
	char *names = tracefs < 0 ? NULL : read_file_at(tracefs, "available_events", NULL),
	     *rest = names;
	int status = names || tracefs < 0
			     ? -(tracefs < 0)
			     : diag_fail("cannot list the tracepoints: %m; run with sudo");
	struct nearest *nearest = xcalloc(query->patterns.count, sizeof *nearest);

	for (char *name, *group;
	     !status && (name = strsep(&rest, "\n")) && (group = strsep(&name, ":")) && name;) {
		bool is_wanted = false;

		for (size_t i = 0; i < query->patterns.count; i++)
			if (query->patterns.items[i].is_tracepoint)
				is_wanted |= nearest_offer(&nearest[i], &query->patterns.items[i],
							   group, name);
		if (is_wanted)
			status = describe(query, tracefs, group, name, handler, context);
	}
	for (size_t i = 0; i < query->patterns.count; i++) {
		if (!status && query->patterns.items[i].is_tracepoint && !nearest[i].has_match)
			status = diag_fail(
				"no such tracepoint: %s%s; usdtprobe list 'tracepoint:*:*' shows them all",
				query->patterns.items[i].text, nearest_describe(&nearest[i]));
		nearest_free(&nearest[i]);
	}
	free(nearest);
	free(names);
	return status;
}
