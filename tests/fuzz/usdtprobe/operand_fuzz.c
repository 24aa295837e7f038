// A list of operands, in the grammar of each architecture.
#include "common/memory.h"
#include "elf/grammar.h"

#include <assert.h>

static const char *resolve(struct symbols *symbols, const char *name, size_t length,
			   enum symbol_use use, uint64_t site, struct quantity *result)
{
	(void)symbols, (void)site;
	*result = (struct quantity){ name[length - 1], use == SYMBOL_ADDRESS };
	return (length + use) % 4 ? NULL : "no symbol";
}

static void check_register(struct operand_register used, int count)
{
	assert(used.number == REGISTER_NONE || (used.number >= 0 && used.number < count &&
						used.size && used.first_byte + used.size <= 8));
}

static void check(const char *text, const struct operand_context *context)
{
	int register_count = context->machine == EM_AARCH64 ? 32 : 20;
	struct operand operand;

	operand_parse(&operand, text, context);
	assert(operand.size && operand.size <= 8 && powerof2(operand.size));
	assert((operand.kind == OPERAND_UNREADABLE) == (operand.why_unreadable != NULL));
	assert(operand.scale_shift <= 32);
	check_register(operand.base, register_count);
	check_register(operand.index, register_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const int machines[] = { EM_X86_64, EM_386, EM_AARCH64 };
	char *list = xstrndup((const char *)data, size);
	struct usdt_site site = { 0 };

	operands_split(list, &site);
	for (size_t i = 0; i < LENGTH(machines); i++) {
		const struct operand_context context = {
			.machine = machines[i],
			.pointer_size = machines[i] == EM_386 ? 4 : 8,
			.syntax = x86_syntax_of(&site),
			.is_from_gcc = true,
			.resolve = resolve,
		};

		for (size_t n = 0; n < site.operand_count; n++)
			check(site.operand_texts[n], &context);
	}
	free(list);
	return 0;
}
