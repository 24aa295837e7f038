#include "cli/arguments.h"
#include "cli/commands.h"

int main(int argc, char **argv)
{
	static struct request request;

	arguments_parse(&request, argc, argv);
	if (request.command == COMMAND_LIST)
		return command_list(&request);
	if (request.command == COMMAND_DOCTOR)
		return command_doctor(&request);
	return command_run(&request);
}
