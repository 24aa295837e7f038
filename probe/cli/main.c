#include "cli/arguments.h"
#include "cli/commands.h"
#include "dwarf/debug_data.h"

#include <signal.h>

int main(int argc, char **argv)
{
	static struct request request;

	sigaction(SIGBUS,
		  &(struct sigaction){ .sa_sigaction = debug_data_on_bus_error,
				       .sa_flags = SA_SIGINFO },
		  NULL);
	arguments_parse(&request, argc, argv);
	if (request.command == COMMAND_REPORT)
		return command_report(&request);
	if (request.target.recordings.count)
		return (request.command == COMMAND_LIST ? command_list_recordings
							: command_replay)(&request);
	if (request.command == COMMAND_LIST)
		return command_list(&request);
	if (request.command == COMMAND_DOCTOR)
		return command_doctor(&request);
	return command_run(&request);
}
