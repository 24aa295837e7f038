#include "query/signature.h"

#include "query/c_declaration.h"

int signature_parse(struct signature *signature, const char *declarations)
{
	c_token_list tokens = { 0 };
	int status = c_tokenize(&tokens, NULL, declarations, strlen(declarations));
	struct c_cursor cursor = { tokens.items, NULL };
	struct name_index names = { 0 };
	struct c_scope scope = { .types = &signature->types, .names = &names };

	*signature = (struct signature){ 0 };
	status = status ?: c_parse_parameters(&cursor, &scope, signature);
	if (!status && cursor.at->kind != C_END)
		status = c_unexpected(&cursor, "',' between arguments");
	if (status)
		signature_free(signature);
	c_scope_free(&scope);
	name_index_free(&names);
	vec_free(&tokens);
	return status;
}

void signature_free(struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		free(signature->parameters[i].name);
		free(signature->parameters[i].undefined_type);
	}
	free(signature->provider);
	free(signature->probe);
	free(signature->companion);
	free(signature->required_symbol);
	type_pool_free(&signature->types);
	*signature = (struct signature){ 0 };
}
