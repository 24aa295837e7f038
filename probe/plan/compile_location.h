// Writes the steps that fetch a variable from where debug data puts it. What is optimised out is
// unknown. These use registers as the builder's functions do.
#pragma once

#include "dwarf/location.h"
#include "plan/builder.h"

// The address of the whole variable, or of `size` bytes within it. It is unknown unless they lie in
// memory.
uint8_t compile_location_address(struct builder *builder, const struct location *location,
				 uint8_t reg);
uint8_t compile_location_part_address(struct builder *builder, const struct location *location,
				      uint64_t offset, uint64_t size, uint8_t reg);
// The number or pointer at this offset in the variable.
struct value compile_location_bytes(struct builder *builder, const struct location *location,
				    uint64_t offset, const struct type *scalar, uint8_t reg);
