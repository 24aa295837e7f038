// What the command line asks for.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum subcommand { SUBCOMMAND_DUMP, SUBCOMMAND_STATS };
enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_PROMETHEUS };
enum transport { TRANSPORT_RING, TRANSPORT_PERF, TRANSPORT_ANY };
enum attach_mode { MODE_NATIVE, MODE_GENERIC, MODE_ANY };

struct command {
	enum subcommand subcommand;
	const char *device;
	char *filter; // NULL for none; the caller frees it
	enum attach_mode mode;
	enum format format;
	const char *output;
	uint64_t duration_ns; // 0 for no end

	uint64_t limit; // 0 for none
	uint32_t snaplen;
	size_t buffer_size;
	bool hex;
	const char *capture_path;
	enum transport transport;
	uint32_t points;	  // an xdp_point
	uint32_t hidden_verdicts; // a bit for each xdp_action

	uint64_t interval_ns; // 0 for one report, at the end
	uint32_t action;      // an xdp_action
	bool shared_map, per_cpu;
};

// Exits with EXIT_USAGE on a wrong call.
struct command command_parse(int argc, char **argv);
