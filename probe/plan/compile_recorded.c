#include "plan/compile_recorded.h"

#include "source/recorded_source.h"

uint8_t compile_recorded_word(struct builder *builder, size_t index, uint8_t reg)
{
	struct operand word = recorded_operand(index);

	return builder_operand(builder, &word, reg).reg;
}

struct step compile_recorded_text(struct builder *builder, const struct typed_node *leaf,
				  uint8_t reg)
{
	uint8_t address = builder_number(builder, RECORDED_TEXTS + leaf->index, reg);

	return builder_read(builder, address,
			    compile_recorded_word(builder, leaf->index + 1, reg + 1), 0, reg);
}

void compile_recorded_filter(struct builder *builder)
{
	if (builder->site->replayed->recorded->has_filtered_starts)
		builder_add(builder, (struct step){ .op = OP_FILTER,
						    .a = compile_recorded_word(
							    builder, RECORDED_PASSED_INDEX,
							    REGISTER_FIRST_FREE) });
}
