#include "source/marker_choice.h"

struct marker_choice marker_choose(const struct usdt_file *file, const struct usdt_site *site,
				   enum uprobe_optimisation optimisation)
{
	enum site_code code = usdt_site_code(file, site);
	struct marker_choice choice = { .skipped = code == SITE_WIDE_NOP &&
						   optimisation == OPTIMISES_NOP10 };

	if (code == SITE_NOT_A_NOP)
		choice.obstacle = "its note does not point to a nop; rebuild the file";
	else if (code == SITE_NOP5 && optimisation == OPTIMISES_NOP5)
		choice.obstacle =
			"its marker is a five-byte nop, which this kernel would turn into a call that overwrites the stack's red zone; use Linux 7.3, or build it with a one-byte nop";
	else if (site->semaphore_is_unreachable && !site->semaphore_address)
		choice.obstacle =
			"its semaphore is not in writable memory; define that in the section .probes";
	return choice;
}
