#include "recording/wire.h"

enum { TYPE_BITS = 3, WIRE_VARINT = 0, WIRE_BYTES = 2 };

static void add_varint(struct sink *message, uint64_t value)
{
	message->cursor = wire_put_varint(sink_reserve(message, VARINT_MAX), value);
}

void wire_add_number(struct sink *message, unsigned field, uint64_t value)
{
	if (!value)
		return;
	add_varint(message, field << TYPE_BITS | WIRE_VARINT);
	add_varint(message, value);
}

void wire_add_bytes(struct sink *message, unsigned field, const void *bytes, size_t size)
{
	add_varint(message, field << TYPE_BITS | WIRE_BYTES);
	add_varint(message, size);
	if (size)
		sink_bytes(message, bytes, size);
}

void wire_add_string(struct sink *message, unsigned field, const char *text)
{
	if (text)
		wire_add_bytes(message, field, text, strlen(text));
}

void wire_add_message(struct sink *message, unsigned field, struct sink *inner)
{
	wire_add_bytes(message, field, inner->start, inner->cursor - inner->start);
	sink_close(inner);
}

uint64_t wire_take_long_varint(struct wire *wire)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64 && wire->at < wire->end; shift += 7) {
		uint8_t byte = *wire->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return value;
	}
	wire->is_bad = true;
	return 0;
}

bool wire_next_field(struct wire *message, struct wire_field *field)
{
	uint64_t key, type;

	if (message->is_bad || message->at == message->end)
		return false;
	key = wire_take_varint(message);
	type = key % (1 << TYPE_BITS);
	field->id = key >> TYPE_BITS;
	field->number = type == WIRE_VARINT ? wire_take_varint(message) : 0;
	field->bytes = wire_take_bytes(message, type == WIRE_BYTES ? wire_take_varint(message) : 0);
	message->is_bad |= type != WIRE_VARINT && type != WIRE_BYTES;
	return !message->is_bad;
}

void wire_copy_string(char **string, const struct wire_field *field)
{
	free(*string);
	*string = xstrndup(field->bytes.at, wire_size(&field->bytes));
}

bool wire_field_is(const struct wire_field *field, const char *text)
{
	return wire_size(&field->bytes) == strlen(text) &&
	       !memcmp(field->bytes.at, text, strlen(text));
}
