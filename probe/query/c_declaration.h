// C types and parameter lists.
#pragma once

#include "query/c_tokens.h"
#include "query/signature.h"

// The typedefs seen so far; NULL is none.
struct c_typedef;

// Stands behind "typedef", and consumes the ';'.
int c_parse_typedef(struct c_cursor *cursor, struct c_typedef **typedefs);
void c_typedefs_free(struct c_typedef *typedefs);

// Stops at the first token that cannot go on the list. The signature must be freed in any case.
int c_parse_parameters(struct c_cursor *cursor, struct c_typedef *typedefs,
		       struct signature *signature);

// False if the tokens up to C_END are no integer type.
bool c_parse_integer_type(struct c_cursor *cursor, uint8_t *size, bool *is_signed);
