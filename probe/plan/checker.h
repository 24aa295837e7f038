// What the parts of the type checker need from each other. A function that returns a pointer
// returns NULL once it has reported a mistake, and one that makes a node fit its use passes a NULL
// on.
#pragma once

#include "plan/check.h"
#include "query/holder_class.h"

#define refuse(...) (expression_describe(__VA_ARGS__), NULL)

#define ONLY_NUMBERS \
	"only numbers can be computed from two hits, or with duration; make each text a value of its own"

struct checker {
	const struct site *site;
	const char *label;
	uint32_t string_max;
	struct typed_stage *result;
	const struct check_place *place;
	int debug_data_error; // see checker_note_error
};

// Returns the error. If it is a fault of the program's debug data, the stage fails with it, and not
// with -EUSAGE.
int checker_note_error(struct checker *checker, int error);

// check.c: operators.
const struct typed_node *typed_add(struct checker *checker, const struct node *source,
				   struct typed_node typed);
const struct typed_node *typed_constant(struct checker *checker, const struct node *source,
					const struct type *type, uint64_t number);
const struct typed_node *typed_unknown(struct checker *checker, const struct node *source);
// left `op` right, for two integers or pointers of the given type.
const struct typed_node *typed_arithmetic(struct checker *checker, const struct type *type,
					  const struct typed_node *left, enum step_op op,
					  const struct typed_node *right);
// It leaves an array or a class as it is, where check_node makes a text of one that holds text.
const struct typed_node *check_object(struct checker *checker, const struct node *node);
const struct typed_node *check_node(struct checker *checker, const struct node *node);
// An integer or a pointer.
const struct typed_node *as_number(struct checker *checker, const struct typed_node *typed);
const struct typed_node *check_number(struct checker *checker, const struct node *node);

// check_unary.c: conversions.
const struct typed_node *check_cast(struct checker *checker, const struct node *node);
const struct typed_node *check_unary(struct checker *checker, const struct node *node);
// C's integer promotions. A pointer counts as an unsigned integer.
const struct type *promoted_type(const struct checker *checker, const struct typed_node *typed);
// For a conversion that has a floating-point type on either side.
const struct typed_node *convert_real(struct checker *checker, const struct typed_node *typed,
				      const struct type *type);
// A number that is 0 if the value is false.
const struct typed_node *as_truth(struct checker *checker, const struct typed_node *typed);
const struct typed_node *check_truth(struct checker *checker, const struct node *node);

// check_name.c: names. `likely` is the enum of what the name is compared with, or NULL.
const struct typed_node *check_name(struct checker *checker, const struct node *node,
				    const struct enumeration *likely);
// The enum's value of this name; or NULL, with no error.
const struct typed_node *find_named_value(struct checker *checker, const struct node *source,
					  const struct enumeration *names, const char *name);
const struct typed_node *check_argument(struct checker *checker, const struct node *source,
					size_t index);
// Gives an undeclared argument the type that debug data has for it, if any.
const struct typed_node *with_debug_type(struct checker *checker, const struct typed_node *typed);
// The type that a --sig file or the built-in ones define, or NULL. It says nothing.
const struct type *find_declared_type(const struct checker *checker, const char *name);
// Looks a type_named up. The targets of pointers stay as they are.
const struct type *check_type(struct checker *checker, const struct node *source,
			      const struct type *type);

// check_object.c: what lies in memory.
const struct typed_node *check_member(struct checker *checker, const struct node *node);
const struct typed_node *check_load(struct checker *checker, const struct node *node);
const struct typed_node *check_address(struct checker *checker, const struct node *node);
// The size of what a pointer points to, or a negative errno.
int64_t check_stride(struct checker *checker, const struct node *source,
		     const struct type *pointer);
// The object of this type at an address, and a part of an object.
const struct typed_node *object_at(struct checker *checker, const struct node *source,
				   const struct typed_node *address, const struct type *type);
const struct typed_node *object_part(struct checker *checker, const struct typed_node *object,
				     const struct member *member);
const struct typed_node *address_of(struct checker *checker, const struct node *source,
				    const struct typed_node *object, const struct type *target);
// Follows a reference.
const struct typed_node *as_referred(struct checker *checker, const struct typed_node *typed);
// Makes an array a pointer, and refuses what is neither that nor a number of any kind.
const struct typed_node *as_scalar(struct checker *checker, const struct typed_node *typed);

// check_class.c: texts, holders and virtual bases.
// Follows a pointer to a class that holds text.
const struct typed_node *at_text_class(struct checker *checker, const struct typed_node *typed);
// Makes a text of an array of characters, or of a class that holds text. A holder other than a
// vector becomes what it holds.
const struct typed_node *as_value(struct checker *checker, const struct typed_node *typed);
const struct typed_node *array_as_text(struct checker *checker, const struct typed_node *array);
// The object that the member's offset counts from: this one, or a virtual base of it.
const struct typed_node *object_around(struct checker *checker, const struct typed_node *object,
				       const struct found_member *found);
bool is_holder(const struct checker *checker, const struct typed_node *typed,
	       struct holder_class *holder);
// The address of an element, which is unknown unless the vector has that element.
const struct typed_node *within_vector(struct checker *checker, const struct typed_node *element,
				       const struct typed_node *vector,
				       const struct holder_class *holder);

// check_text.c: texts. Anything that may be a pointer is read as one, up to `limit` bytes.
const struct typed_node *as_text(struct checker *checker, const struct typed_node *typed,
				 size_t limit);
const struct typed_node *check_str(struct checker *checker, const struct node *call);
const struct typed_node *check_buf(struct checker *checker, const struct node *call);
const struct typed_node *check_shape(struct checker *checker, const struct node *call);
const struct typed_node *check_glob(struct checker *checker, const struct node *node);
const struct typed_node *compare_texts(struct checker *checker, const struct node *node,
				       const struct typed_node *left,
				       const struct typed_node *right);

// check_call.c: functions.
const struct typed_node *check_call(struct checker *checker, const struct node *call);
// The socket address at `pointer`. `size` may be NULL.
const struct typed_node *typed_sockaddr(struct checker *checker, const struct node *source,
					const struct typed_node *pointer,
					const struct typed_node *size);

// check_field.c: values that go into a record. A key that pairs spans is not shown.
const struct typed_node *check_field(struct checker *checker, const struct node *node,
				     bool is_shown);
const struct typed_node *check_argument_field(struct checker *checker, size_t index);
// Puts a part at `*end` of a list, and returns the list's new end.
const struct typed_node **typed_add_part(struct checker *checker, const struct typed_node **end,
					 const char *name, const struct typed_node *value);
