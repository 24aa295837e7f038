#include "query/signature.h"

#include "query/c_declaration.h"

int signature_parse(struct signature *signature, const char *declarations)
{
	c_token_list tokens = { 0 };
	int status = c_tokenize(&tokens, NULL, declarations, strlen(declarations));
	struct c_cursor cursor = { tokens.items, NULL };

	*signature = (struct signature){ 0 };
	status = status ?: c_parse_parameters(&cursor, NULL, signature);
	if (!status && cursor.at->kind != C_END)
		status = c_unexpected(&cursor, "',' between arguments");
	if (status)
		signature_free(signature);
	vec_free(&tokens);
	return status;
}

void signature_free(struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++)
		free(signature->parameters[i].name);
	free(signature->provider);
	free(signature->probe);
	free(signature->companion);
	*signature = (struct signature){ 0 };
}

bool signature_integer_type(const char *words, size_t length, uint8_t *size, bool *is_signed)
{
	c_token_list tokens = { 0 };
	struct diag_message unused;
	bool found = diag_captured(
		&unused, !c_tokenize(&tokens, NULL, words, length) &&
				 c_parse_integer_type(&(struct c_cursor){ tokens.items, NULL },
						      size, is_signed));

	vec_free(&tokens);
	return found;
}
