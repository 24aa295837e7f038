#include "plan/sql_keywords.h"

#include "common/memory.h"

#include <string.h>

// Sorted. Other keywords are put in lower case like names, which groups statements just as well.
// The lexer finds the prefixes of strings here too, so some word must start with each of BENUX.
const struct sql_keyword sql_keywords[] = {
	{ "ALL", AFTER_OPERATOR, false },     { "ALTER", AFTER_VALUE, false },
	{ "AND", AFTER_OPERATOR, false },     { "ANY", AFTER_VALUE, false },
	{ "ARRAY", AFTER_ARRAY, false },      { "AS", AFTER_OPERATOR, false },
	{ "ASC", AFTER_VALUE, false },	      { "BEGIN", AFTER_VALUE, false },
	{ "BETWEEN", AFTER_OPERATOR, false }, { "BY", AFTER_OPERATOR, false },
	{ "CASE", AFTER_OPERATOR, false },    { "COMMIT", AFTER_VALUE, false },
	{ "CONFLICT", AFTER_VALUE, false },   { "COPY", AFTER_VALUE, false },
	{ "CREATE", AFTER_VALUE, false },     { "CROSS", AFTER_VALUE, false },
	{ "DEFAULT", AFTER_OPERATOR, false }, { "DELETE", AFTER_VALUE, false },
	{ "DESC", AFTER_VALUE, false },	      { "DISTINCT", AFTER_OPERATOR, false },
	{ "DO", AFTER_VALUE, false },	      { "DROP", AFTER_VALUE, false },
	{ "ELSE", AFTER_OPERATOR, false },    { "END", AFTER_VALUE, false },
	{ "EXCEPT", AFTER_VALUE, false },     { "EXISTS", AFTER_VALUE, false },
	{ "FALSE", AFTER_VALUE, true },	      { "FOR", AFTER_OPERATOR, false },
	{ "FROM", AFTER_OPERATOR, false },    { "FULL", AFTER_VALUE, false },
	{ "GROUP", AFTER_VALUE, false },      { "HAVING", AFTER_OPERATOR, false },
	{ "ILIKE", AFTER_OPERATOR, false },   { "IN", AFTER_IN, false },
	{ "INNER", AFTER_VALUE, false },      { "INSERT", AFTER_VALUE, false },
	{ "INTO", AFTER_VALUE, false },	      { "IS", AFTER_IS_OR_NOT, false },
	{ "JOIN", AFTER_VALUE, false },	      { "LEFT", AFTER_VALUE, false },
	{ "LIKE", AFTER_OPERATOR, false },    { "LIMIT", AFTER_OPERATOR, false },
	{ "NOT", AFTER_IS_OR_NOT, false },    { "NOTHING", AFTER_VALUE, false },
	{ "NULL", AFTER_VALUE, true },	      { "OFFSET", AFTER_OPERATOR, false },
	{ "ON", AFTER_OPERATOR, false },      { "OR", AFTER_OPERATOR, false },
	{ "ORDER", AFTER_VALUE, false },      { "OUTER", AFTER_VALUE, false },
	{ "OVER", AFTER_VALUE, false },	      { "RETURNING", AFTER_OPERATOR, false },
	{ "RIGHT", AFTER_VALUE, false },      { "ROLLBACK", AFTER_VALUE, false },
	{ "SELECT", AFTER_OPERATOR, false },  { "SET", AFTER_VALUE, false },
	{ "TABLE", AFTER_VALUE, false },      { "THEN", AFTER_OPERATOR, false },
	{ "TO", AFTER_OPERATOR, false },      { "TRUE", AFTER_VALUE, true },
	{ "UNION", AFTER_VALUE, false },      { "UPDATE", AFTER_VALUE, false },
	{ "USING", AFTER_OPERATOR, false },   { "VALUES", AFTER_VALUES, false },
	{ "WHEN", AFTER_OPERATOR, false },    { "WHERE", AFTER_OPERATOR, false },
	{ "WITH", AFTER_VALUE, false },	      { "XOR", AFTER_OPERATOR, false },
};

static bool starts_alike(size_t index, size_t other, size_t length)
{
	return other < LENGTH(sql_keywords) &&
	       !strncmp(sql_keywords[index].text, sql_keywords[other].text, length);
}

int sql_keyword_extended(size_t index, size_t length, int byte)
{
	for (size_t i = index; starts_alike(index, i, length); i++)
		if (sql_keywords[i].text[length] == byte)
			return (int)i;
	return -1;
}

bool sql_keyword_may_be_literal(size_t index, size_t length)
{
	for (size_t i = index; starts_alike(index, i, length); i++)
		if (sql_keywords[i].is_literal)
			return true;
	return false;
}
