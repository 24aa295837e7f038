#include "query/signature.h"

#include "query/c_declaration.h"

#include <stdio.h>

int signature_parse(struct signature *signature, const char *declarations, struct problem *problem)
{
	c_token_list tokens = { 0 };
	int status = c_tokenize(&tokens, NULL, declarations, strlen(declarations), problem);
	struct c_cursor cursor = { tokens.items, NULL, problem };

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

static const char *type_text(const struct parameter *parameter)
{
	static const char *const integers[][2] = {
		[0] = { "unsigned long ", "long " },   [1] = { "uint8_t ", "int8_t " },
		[2] = { "unsigned short ", "short " }, [4] = { "unsigned ", "int " },
		[8] = { "uint64_t ", "int64_t " },
	};

	switch (parameter->kind) {
	case PARAMETER_INTEGER:
		return integers[parameter->size][parameter->is_signed];
	case PARAMETER_POINTER:
		return "void *";
	case PARAMETER_FLOAT:
		return parameter->size == sizeof(float) ? "float " : "double ";
	case PARAMETER_STRING:
		return "char *";
	case PARAMETER_COUNTED_STRING:
		return "char ";
	default:
		return "";
	}
}

char *signature_describe(const struct signature *signature)
{
	const struct parameter *parameters = signature->parameters;
	size_t size = 1;

	for (size_t i = 0; i < signature->count; i++)
		size += sizeof ", unsigned short []" + strlen(parameters[i].name) +
			strlen(parameters[parameters[i].length_index].name);

	char *text = xcalloc(size, 1), *end = text;
	for (size_t i = 0; i < signature->count; i++) {
		end = stpcpy(stpcpy(end, i ? ", " : ""), type_text(&parameters[i]));
		end = stpcpy(end, parameters[i].name);
		if (parameters[i].kind == PARAMETER_COUNTED_STRING)
			end += sprintf(end, "[%s]", parameters[parameters[i].length_index].name);
	}
	return text;
}

bool signature_integer_type(const char *words, size_t length, uint8_t *size, bool *is_signed)
{
	c_token_list tokens = { 0 };
	struct problem unused;
	bool found = !c_tokenize(&tokens, NULL, words, length, &unused) &&
		     c_parse_integer_type(&(struct c_cursor){ tokens.items, NULL, &unused }, size,
					  is_signed);

	vec_free(&tokens);
	return found;
}
