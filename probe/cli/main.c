#include "cli/arguments.h"
#include "cli/commands.h"

int main(int argc, char **argv)
{
	static struct query query;

	arguments_parse(&query, argc, argv);
	if (query.command == COMMAND_LIST)
		return command_list(&query);
	if (query.command == COMMAND_DOCTOR)
		return command_doctor(&query);
	return command_run(&query);
}
