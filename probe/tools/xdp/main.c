// xdpprobe: packet headers and per-action counters from XDP.
#include "common/stop.h"
#include "tools/xdp/run.h"

#include <stdlib.h>
#include <string.h>

enum { QUOTE_MAX = 120 };

static int run(const struct command *command)
{
	struct filter filter = { 0 };
	struct diag_message why;
	struct device device;
	int status;

	if (command->filter &&
	    diag_captured(&why, filter_compile(&filter, command->filter, command->device))) {
		diag_note("bad filter '%.*s%s': %s", QUOTE_MAX, command->filter,
			  strlen(command->filter) > QUOTE_MAX ? "..." : "", why.text);
		return EXIT_USAGE;
	}
	status = device_find(&device, command->device);
	if (status == 0) {
		if (device.strips_vlan_tags && command->filter && strstr(command->filter, "vlan"))
			diag_note(
				"%s may strip VLAN tags before XDP sees them; 'ethtool -K' turns that off"
				" (rxvlan; for veth, txvlan on the peer)",
				device.name);
		stop_init();
		status = command->subcommand == SUBCOMMAND_DUMP
				 ? run_dump(command, &device, &filter)
				 : run_stats(command, &device, &filter);
	}
	free(filter.steps);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct command command = command_parse(argc, argv);
	int status = run(&command);

	free(command.filter);
	return status;
}
