#include "cli/common/options.h"

#include "common/clock.h"
#include "common/memory.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { OPTIONS_MAX = 64, HELP_COLUMN = 28 };

static const struct option_spec standard_options[] = {
	{ 'h', "help", NULL, "show this help" },
	{ 'V', "version", NULL, "show the version" },
	{ 0 },
};

static const char *command_with_help;

static void print_message(const char *message)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

void options_set_command(const char *command)
{
	command_with_help = command;
}

void options_exit_refused(void)
{
	fprintf(stderr, "See '%s%s%s --help'.\n", program_invocation_short_name,
		command_with_help ? " " : "", command_with_help ?: "");
	exit(EXIT_USAGE);
}

static void print_options(const struct option_spec *spec)
{
	for (; spec->help; spec++) {
		int width;

		if (!spec->name) {
			printf("\n%s:\n", spec->help);
			continue;
		}
		width = spec->id < OPTION_LONG_ONLY ? printf("  -%c, ", spec->id)
						    : printf("      ");
		width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
		printf("%*s%s\n", MAX(HELP_COLUMN - width, 1), "", spec->help);
	}
}

void options_show_help(const struct command_line *line)
{
	fputs(line->synopsis, stdout);
	print_options(line->options);
	print_options(standard_options);
	printf("\nExamples:\n%s", line->examples);
	exit(EXIT_SUCCESS);
}

static void add_options(const struct option_spec *spec, struct option **longs, char **shorts)
{
	for (; spec->help; spec++) {
		if (!spec->name)
			continue;
		*(*longs)++ = (struct option){ spec->name, spec->value != NULL, NULL, spec->id };
		if (spec->id < OPTION_LONG_ONLY)
			*shorts += sprintf(*shorts, spec->value ? "%c:" : "%c", spec->id);
	}
}

char **options_parse(const struct command_line *line, int argc, char **argv,
		     option_handler *handler, void *context)
{
	struct option longs[OPTIONS_MAX] = { 0 }, *next_long = longs;
	char shorts[2 * OPTIONS_MAX] = "-:", *next_short = shorts + 2;

	diag_set_printer(print_message);
	if (line->name)
		program_invocation_short_name = (char *)line->name;
	add_options(line->options, &next_long, &next_short);
	add_options(standard_options, &next_long, &next_short);
	for (optind = 0;;) {
		int word = MAX(optind, 1), id = getopt_long(argc, argv, shorts, longs, NULL);

		if (id == -1)
			return word < argc ? argv + optind : NULL;
		if (id == '?')
			options_refuse("unknown option '%s'", argv[word]);
		if (id == ':')
			options_refuse("option '%s' needs a value", argv[word]);
		if (id == 'h' && !line->handles_help)
			options_show_help(line);
		if (id == 'V' && !line->handles_version) {
			printf("%s %s\n", program_invocation_short_name, VERSION);
			exit(EXIT_SUCCESS);
		}
		handler(context, id, optarg);
	}
}

uint64_t options_number(const char *option, const char *text, uint64_t least, uint64_t most)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
		options_refuse("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
			       option, least, most, text);
	return value;
}

uint64_t options_duration_ns(const char *option, const char *text, uint64_t least)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 }, { "us", 1e3 }, { "ms", 1e6 },  { "s", 1e9 },
		      { "", 1e9 }, { "m", 60e9 }, { "h", 3600e9 } };
	char *unit;
	double amount = strtod(text, &unit);

	for (size_t i = 0; i < LENGTH(units) && unit != text; i++) {
		double ns = amount * units[i].ns + 0.5;

		if (strcmp(unit, units[i].name) != 0 || !(ns >= 0 && ns < 1e18))
			continue;
		if ((uint64_t)ns < least)
			options_refuse("%s %s is too short; the least is %gms", option, text,
				       (double)least / NS_PER_MS);
		return (uint64_t)ns;
	}
	options_refuse("%s takes a time such as 500ms, 10s or 2m, not '%s'", option, text);
}

int options_choice(const char *option, const char *text, const char *const *choices)
{
	char known[256] = "";

	for (int i = 0; choices[i]; i++) {
		size_t used = strlen(known);

		if (strcmp(text, choices[i]) == 0)
			return i;
		snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", choices[i]);
	}
	options_refuse("%s takes one of %s, not '%s'", option, known, text);
}
