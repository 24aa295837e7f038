// What a C++ class has beyond a struct of C, as far as it changes a layout.
#pragma once

#include "query/c_layout.h"

// Reads the list that follows the colon in "class item : public base {".
int c_parse_bases(struct c_cursor *cursor, struct c_scope *scope, struct c_body *body);
// Passes "public:" or the like, if that comes next.
bool c_accept_access(struct c_cursor *cursor, struct c_body *body);
// Whether the word is this keyword of C++, and no name.
bool c_is_keyword(const struct c_token *word, const char *text);
// Whether the member that starts here is known by its first words to take no room.
bool c_takes_no_room(const struct c_token *at, const struct c_body *body);
// Passes the rest of such a member or of a function, with any body.
void c_skip_member(struct c_cursor *cursor, const struct c_token *start, struct c_body *body);
// Passes any initializer, and adds the member to the body.
void c_add_member(struct c_cursor *cursor, const struct c_member *member, struct c_body *body);
