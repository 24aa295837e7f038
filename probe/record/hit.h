// A record from the ring, taken apart.
#pragma once

#include "bpf/record.h"
#include "record/schema.h"
#include "stack/unwinder.h"

struct datum {
	// FIELD_PROBE becomes a string. FIELD_GUESS stays only while it is undecided, and so
	// never reaches an output: it becomes an integer, a string, or a pointer to what is no
	// text. FIELD_SYMBOL, and a formatted number that has a name, become formatted strings.
	enum field_kind kind;
	bool is_signed, is_unknown, is_cut, is_guessed, is_doubtful, is_formatted;
	uint16_t guess; // of a FIELD_GUESS
	uint32_t length;
	union {
		uint64_t number;
		const struct field *field; // if it has parts, which are in its bytes
	};
	const char *bytes;
	const struct enumeration *enumeration; // names the values of a FIELD_INTEGER; or NULL
};

// Named, typed values: a hit's arguments, or a row's key.
struct tuple {
	const struct schema *schema;
	const struct datum *data;  // one for each of the schema's fields
	const struct stack *stack; // or NULL
	uint64_t cut_hash;	   // in a key, of the whole of each text that was cut; else 0
};

// A hit, or a span. A span has the time, the thread and the schema of its START.
struct hit {
	const void *bytes; // the whole record, with all its sections
	const struct record *record;
	const struct schema *schema;
	uint16_t rules; // see struct record
	bool has_cut, has_guess, awaits_guess;
	uint64_t cut_hash, value;
	const uint64_t *extras; // as many as the schema says; see enum extra
	const struct row_key *key;
	const struct record_thread *thread; // for `record`
	struct stack_sample sample;	    // with --stack
	const struct stack *stack;	    // left for the caller
	struct datum data[FIELDS_MAX];
	// END's arguments, for a span that shows those of its START. The schema is NULL otherwise.
	const struct schema *end_schema;
	struct datum end_data[FIELDS_MAX];
};

// What records mean.
struct decoder {
	const struct schema *schemas;
	const uint8_t *guess_types; // an enum guess_type for each guess
	// For sym(). The name must last until the run ends, or be NULL. The function may be NULL
	// too.
	const char *(*name_address)(void *context, pid_t pid, uint64_t time_ns, uint64_t address);
	void *context;
};

void hit_decode(struct hit *hit, const struct decoder *decoder, const void *record);
// Makes the guesses that are still undecided integers, for this hit alone.
void hit_drop_guesses(struct hit *hit);

// A pid or a tid, made distinct from those of other recordings that are merged with its own.
static inline uint32_t id_in_recording(uint32_t recording, uint32_t id)
{
	enum { ID_BITS = 22 };

	return recording << ID_BITS | id;
}

static inline uint32_t hit_thread(const struct hit *hit)
{
	return id_in_recording(hit->schema->recording, hit->record->tid);
}

// The goroutine or else the thread whose spans nest. The hit must have the extras of a span.
static inline uint64_t hit_owner(const struct hit *hit)
{
	uint64_t process = id_in_recording(hit->schema->recording, hit->record->pid);

	return hit->extras[EXTRA_GOROUTINE]
		       ? (hit->extras[EXTRA_GOROUTINE] ^ process << 40) | 1ULL << 63
		       : hit_thread(hit);
}

static inline struct tuple hit_tuple(const struct hit *hit)
{
	return (struct tuple){ hit->schema, hit->data, hit->stack,
			       hit->schema->has_key && hit->has_cut ? hit->cut_hash : 0 };
}

static inline struct tuple hit_end_tuple(const struct hit *hit)
{
	return (struct tuple){ .schema = hit->end_schema, .data = hit->end_data };
}

// Of a FIELD_FLOAT or a FIELD_DOUBLE.
double datum_real(const struct datum *datum);

// An argument that was guessed to be text, at a hit where it points to something else.
static inline bool datum_points_at_no_text(const struct datum *datum)
{
	return datum->is_guessed && datum->kind == FIELD_POINTER;
}
