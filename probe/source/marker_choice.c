#include "source/marker_choice.h"

#include "code/stand_ins.h"

#include <limits.h>

// Function symbols would add little to the unwind table, and take long to read.
struct code *marker_file_code(struct marker_file *markers)
{
	struct diag_message why;

	if (markers->code_state == CODE_UNREAD)
		markers->code_state =
			diag_captured(&why,
				      code_open(&markers->code, usdt_file_image(markers->file),
						&(struct function_symbols){ 0 }))
				? CODE_UNREADABLE
				: CODE_READ;
	return markers->code_state == CODE_READ ? &markers->code : NULL;
}

void marker_file_close(struct marker_file *markers)
{
	if (markers->code_state != CODE_UNREAD)
		code_close(&markers->code);
}

bool marker_file_has_site(const struct marker_file *markers, uint64_t address)
{
	for (size_t i = 0; i < markers->file->site_count; i++)
		if (markers->file->sites[i].address == address)
			return true;
	return false;
}

static bool is_taken(void *markers, uint64_t address)
{
	return marker_file_has_site(markers, address);
}

static bool can_be_armed(void *context, uint64_t address)
{
	const struct code *code = &((struct marker_file *)context)->code;
	struct instruction instruction;

	return code_decode(code, address, &instruction) && instruction.can_be_armed &&
	       !instruction.is_padding;
}

// The distance to an instruction that runs exactly when the nop does, with nothing changed; or 0.
static int distance_to_stand_in(struct marker_file *markers, const struct usdt_site *site)
{
	struct stand_in_search search = { marker_file_code(markers),
					  { .registers = ALL_REGISTERS,
					    .memory = READS_ANYWHERE,
					    .reach = INT_MAX,
					    .order = true },
					  is_taken,
					  can_be_armed,
					  markers };
	struct stand_ins found =
		search.code ? stand_ins_find(&search, site->address) : (struct stand_ins){ 0 };

	return found.count && *found.addresses > site->address
		       ? (int)(*found.addresses - site->address)
		       : 0;
}

struct marker_choice marker_choose(struct marker_file *markers, const struct usdt_site *site)
{
	enum site_code code = usdt_site_code(markers->file, site);
	struct marker_choice choice = { .skipped = code == SITE_WIDE_NOP &&
						   markers->optimisation == OPTIMISES_NOP10 };

	if (code == SITE_NOT_A_NOP)
		choice.obstacle = "its note does not point to a nop; rebuild the file";
	else if (code == SITE_NOP5 && markers->optimisation == OPTIMISES_NOP5 &&
		 markers->file->pointer_size == sizeof(uint64_t) &&
		 !(choice.skipped = distance_to_stand_in(markers, site)))
		choice.obstacle =
			"its marker is a five-byte nop, which this kernel would turn into a call that overwrites the stack's red zone, and the next instruction cannot stand for it; use Linux 7.3, or build it with a one-byte nop";
	else if (site->semaphore_is_unreachable && !site->semaphore_address)
		choice.obstacle =
			"its semaphore is not in writable memory; define that in the section .probes";
	return choice;
}
