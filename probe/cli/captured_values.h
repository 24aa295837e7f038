// Takes the values of a site out of a record that plan/capture.c has planned.
#pragma once

#include "record/hit.h"
#include "record/socket_address.h"
#include "recording/hit.h"

// How the fields of a schema stand to the values of its site.
struct captured_site {
	const struct schema *schema;
	struct recorded_site *site; // NULL for a schema that is not recorded
	uint32_t index;		    // among the recording's sites
	bool is_plain;		    // its records need no hit_decode
	uint8_t field_count;	    // without the value of --if
	struct captured_field {
		uint8_t kind, value;
		uint16_t guess;
	} fields[FIELDS_MAX];
};

struct captured_values {
	const struct record_thread *thread;
	uint64_t unknown_numbers;
	bool is_filtered;
	uint64_t numbers[SITE_VALUES_MAX];
	struct recorded_text texts[SITE_VALUES_MAX];
	char formatted[FIELDS_MAX][SOCKET_TEXT_MAX];
};

struct captured_site captured_site_of(const struct schema *schema, struct recorded_site *site,
				      uint32_t index);
// `decoded` may be NULL if the site is plain. A stack and sleeps are left to the caller.
void captured_values_take(struct captured_values *values, const struct captured_site *captured,
			  const struct record *record, const struct hit *decoded);
