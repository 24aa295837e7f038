#include "query/c_scope.h"

#include "query/composite.h"

int c_scope_descend(struct c_cursor *cursor, struct c_scope *scope)
{
	if (scope->depth == TYPE_DEPTH_MAX)
		return c_error(cursor, "this is nested more than %d deep", TYPE_DEPTH_MAX);
	scope->depth++;
	return 0;
}

int c_scope_enter(struct c_cursor *cursor, struct c_scope *scope, const struct c_token *name,
		  const struct c_token *end, size_t *outer)
{
	size_t length = *outer = strlen(scope->prefix);

	if (c_scope_descend(cursor, scope))
		return -EUSAGE;
	for (; name < end; name++)
		if (name->kind == C_WORD &&
		    length + name->length + sizeof "::" <= sizeof scope->prefix)
			length = stpcpy(mempcpy(scope->prefix + length, name->text, name->length),
					"::") -
				 scope->prefix;
	return 0;
}

void c_scope_leave(struct c_scope *scope, size_t outer)
{
	scope->prefix[outer] = '\0';
	scope->depth--;
}

void c_scope_declare_type(struct c_scope *scope, const char *keyword, const struct c_token *name,
			  const struct type *type)
{
	char *text = xasprintf("%s::%s%.*s", keyword, scope->prefix, (int)name->length, name->text);

	name_index_add_type(&scope->qualified, text, type);
	free(text);
}

void c_scope_declare_constant(struct c_scope *scope, const struct c_token *name, uint64_t value,
			      const struct type *type)
{
	char *text = xasprintf("::%s%.*s", scope->prefix, (int)name->length, name->text);

	name_index_add_enumerator(&scope->qualified, &(struct enumerator){ text, value, type });
	free(text);
}

void c_scope_publish(struct c_scope *scope, const char *keyword, const struct c_token *name,
		     const struct type *type)
{
	c_scope_declare_type(scope, keyword, name, type);
	for (int is_plain = !*scope->prefix; is_plain < 2; is_plain++) {
		char *text = xasprintf("%s%s%.*s", keyword, is_plain ? "" : scope->prefix,
				       (int)name->length, name->text);

		name_index_add_type(scope->names, text, type);
		free(text);
	}
	scope->has_type = true;
}

// Finds a constant if the keyword is NULL.
static const void *find_outward(const struct c_scope *scope, const char *keyword, const char *name)
{
	bool is_global = !strncmp(name, "::", 2);
	const void *found = NULL;

	if (!(keyword ? scope->qualified.types : scope->qualified.enumerators))
		return NULL;
	for (int length = is_global ? 0 : (int)strlen(scope->prefix); length >= 0 && !found;
	     length--) {
		char *text;

		if (length && (scope->prefix[length - 1] != ':' || scope->prefix[length] == ':'))
			continue;
		text = xasprintf("%s::%.*s%s", keyword ?: "", length, scope->prefix,
				 is_global ? name + 2 : name);
		if (!keyword)
			found = name_index_find_enumerator(&scope->qualified, text, strlen(text));
		else
			found = (*keyword ? name_index_find_type
					  : name_index_find_any_type)(&scope->qualified, text);
		free(text);
	}
	return found;
}

const struct type *c_scope_find_type(const struct c_scope *scope, const char *keyword,
				     const char *name)
{
	return find_outward(scope, keyword, name);
}

const struct enumerator *c_scope_find_constant(const struct c_scope *scope, const char *name)
{
	return find_outward(scope, NULL, name)
		       ?: name_index_find_enumerator(scope->names, name, strlen(name));
}
