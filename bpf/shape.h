// shape() is an automaton that rewrites SQL byte by byte. plan/shape_rules.c knows SQL and writes
// the automaton's tables, and machine/shape.h runs them.
#pragma once

#include <linux/types.h>

// What the tables leave to the machine, because it takes counting or comparing.
enum shape_action {
	SHAPE_NO_ACTION,
	// These three matter only inside a list.
	SHAPE_OPEN_BRACKET,
	SHAPE_CLOSE_BRACKET,
	SHAPE_COMMA,

	SHAPE_OPEN_LIST,      // the bracket after IN or ARRAY
	SHAPE_OPEN_FIRST_ROW, // the bracket after VALUES
	SHAPE_OPEN_NEXT_ROW,  // any bracket after "),"
	SHAPE_OPEN_COMMENT,
	SHAPE_CLOSE_COMMENT,
	SHAPE_START_TAG, // the first $ of $tag$
	SHAPE_TAG_BYTE,
	SHAPE_END_OPENING_TAG,
	SHAPE_END_CLOSING_TAG,
	SHAPE_NUL,
};

// What one byte of the statement does to the end of the shape: it takes some bytes back, appends a
// text, and may then append itself.
struct shape_edit {
	__u64 text[2];
	__u8 taken_back, text_length;
	__u8 growth;   // text_length, plus 1 if the byte itself is appended
	__u8 case_bit; // makes that byte lower case
	__u8 action;
} __attribute__((aligned(32)));

// A state has a transition for each class of bytes. States, classes and edits are all given as
// offsets in bytes, and the tables are so large that any state plus any class is within them. So
// only an addition and a load lie between one state and the next.
enum { SHAPE_TRANSITIONS = (1 << 15) + 128, SHAPE_EDITS = 1 << 10 };
// No byte has this class.
enum { SHAPE_CLASS_END = 0 };

struct shape_rules {
	__u8 classes[256];
	__u16 transitions[2 *
			  SHAPE_TRANSITIONS]; // the next state of each, and then the edit of each
	struct shape_edit edits[SHAPE_EDITS];
};

enum {
	// So much of a shape past --string-max still tells keys apart.
	SHAPE_TAIL_MAX = 28 * 1024,
	// What a record needs beside --string-max bytes, while a shape is made in it.
	SHAPE_ROOM = SHAPE_TAIL_MAX + 4096,
	SHAPE_LISTS_MAX = 4, // inside each other
};

// The places here and below are offsets in the record.
struct shape_list {
	__u32 item;			   // where the current item starts
	__u32 last_item, last_item_length; // the one before; of length 0 if there is none
	__u32 depth;			   // of the brackets that are open in the current item
	__u32 is_of_rows;
};

// The machine's state while it makes a shape.
struct shaper {
	__u16 state;
	__u16 inner_state; // where to go on if a comment or a dollar quote does not end after all
	__u32 input, input_end, input_status; // the status is an enum read_status
	__u32 output, output_end;
	__u32 list_count, rows_end; // the place after the last row that was closed
	__u32 comment_depth;
	__u32 compared, uncompared; // of the last item: the next place, and how many bytes are left
	__u64 tag_hash[2], opening_tag;
	struct shape_list lists[SHAPE_LISTS_MAX];
};
