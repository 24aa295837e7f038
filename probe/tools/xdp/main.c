// xdpprobe: packet headers and per-action counters from XDP.
#include "cli/common/options.h"
#include "common/stop.h"
#include "tools/xdp/run.h"

#include <stdlib.h>
#include <string.h>

enum { QUOTE_MAX = 120 };

static int compile_filter(struct filter *filter, const struct command *command)
{
	struct diag_message why;
	int error = diag_captured(&why, filter_compile(filter, command->filter, command->device));

	if (error)
		diag_note("bad filter '%.*s%s': %s", QUOTE_MAX, command->filter,
			  strlen(command->filter) > QUOTE_MAX ? "..." : "", why.text);
	return error;
}

static int run(const struct command *command)
{
	struct filter filter = { 0 };
	struct device device;
	int error = command->filter ? compile_filter(&filter, command) : 0;

	if (error)
		return error;
	error = device_find(&device, command->device);
	if (!error) {
		if (device.strips_vlan_tags && command->filter && strstr(command->filter, "vlan"))
			diag_note(
				"%s may strip VLAN tags before XDP sees them; 'ethtool -K' turns that off"
				" (rxvlan; for veth, txvlan on the peer)",
				device.name);
		stop_init();
		error = command->subcommand == SUBCOMMAND_DUMP
				? run_dump(command, &device, &filter)
				: run_stats(command, &device, &filter);
	}
	free(filter.steps);
	return error;
}

int main(int argc, char **argv)
{
	struct command command = command_parse(argc, argv);
	int error = run(&command);

	free(command.filter);
	if (error == -EUSAGE)
		return EXIT_USAGE;
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
