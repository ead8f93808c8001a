#include "convert/read/dat_cursor.h"
#include "core/input.h"

#include <inttypes.h>

#define SECTION_IS_PACKED 0x1

void hb_dat_describe_damage(const struct hb_dat_cursor *cursor, const char *problem)
{
	hb_error_set(cursor->err,
		     "%s: byte %" PRId64 ": %s; the trace.dat header is cut or damaged, so copy "
		     "the file again or record anew",
		     cursor->file->path, cursor->memory ? cursor->memory_origin : cursor->offset,
		     problem);
}

static int check_room(const struct hb_dat_cursor *cursor, uint64_t size)
{
	if (size <= (uint64_t)(cursor->end_offset - cursor->offset))
		return 0;
	return hb_dat_reject(cursor, !cursor->memory && cursor->end_offset == cursor->file->bytes
					     ? "a section runs past the end of the file"
					     : "a section is too short for its contents");
}

int hb_dat_seek(const struct hb_dat_cursor *from, uint64_t offset, struct hb_dat_cursor *out)
{
	if (offset > (uint64_t)from->file->bytes)
		return hb_dat_reject(from, "a section lies past the end of the file");
	*out = (struct hb_dat_cursor){ .file = from->file,
				       .err = from->err,
				       .offset = (int64_t)offset,
				       .end_offset = from->file->bytes };
	return 0;
}

int hb_dat_take(struct hb_dat_cursor *cursor, void *out, size_t size)
{
	int64_t got = (int64_t)size;

	HB_TRY(check_room(cursor, size));
	if (cursor->memory)
		memcpy(out, cursor->memory + cursor->offset, size);
	else
		got = hb_read_at(cursor->file->fd, out, size, cursor->offset);
	if (got != (int64_t)size)
		return hb_dat_reject(cursor, got < 0 ? strerror((int)-got) : "the file shrank");
	cursor->offset += got;
	return 0;
}

int hb_dat_take_number(struct hb_dat_cursor *cursor, size_t width, uint64_t *out)
{
	uint8_t bytes[sizeof(*out)];

	HB_TRY(hb_dat_take(cursor, bytes, width));
	*out = hb_dat_number(cursor->file, bytes, width);
	return 0;
}

int hb_dat_take_string(struct hb_dat_cursor *cursor, char *out, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		HB_TRY(hb_dat_take(cursor, &out[i], 1));
		if (out[i] == '\0')
			return 0;
	}
	return hb_dat_reject(cursor, "a name has no end");
}

int hb_dat_take_part(struct hb_dat_cursor *cursor, size_t width, struct hb_dat_cursor *out)
{
	uint64_t size;

	HB_TRY(hb_dat_take_number(cursor, width, &size));
	HB_TRY(check_room(cursor, size));
	*out = *cursor;
	cursor->offset += (int64_t)size;
	out->end_offset = cursor->offset;
	return 0;
}

int hb_dat_take_rest(struct hb_dat_cursor *cursor, char **out)
{
	size_t size = (size_t)(cursor->end_offset - cursor->offset);

	if (size > HB_DAT_MAX_BLOCK_BYTES)
		return hb_dat_reject(cursor, "a text is impossibly long");

	char *text = calloc(size + 1, 1);
	int status = text ? hb_dat_take(cursor, text, size) : -ENOMEM;
	if (status < 0)
		free(text);
	else
		*out = text;
	return status;
}

int hb_dat_take_text(struct hb_dat_cursor *cursor, size_t width, char **out)
{
	struct hb_dat_cursor part;

	HB_TRY(hb_dat_take_part(cursor, width, &part));
	return hb_dat_take_rest(&part, out);
}

int hb_dat_take_section(struct hb_dat_cursor *cursor, unsigned id, bool *is_packed,
			struct hb_dat_cursor *out)
{
	uint64_t found_id, flags, description, size;

	HB_TRY(hb_dat_take_number(cursor, sizeof(uint16_t), &found_id));
	if (found_id != id)
		return hb_dat_reject(cursor, "a section is not what its option says");
	HB_TRY(hb_dat_take_number(cursor, sizeof(uint16_t), &flags));
	HB_TRY(hb_dat_take_number(cursor, sizeof(uint32_t), &description));
	HB_TRY(hb_dat_take_number(cursor, sizeof(uint64_t), &size));
	*is_packed = flags & SECTION_IS_PACKED;
	*out = *cursor;
	if (size < (uint64_t)(cursor->end_offset - cursor->offset))
		out->end_offset = cursor->offset + (int64_t)size;
	return 0;
}

int hb_dat_open_section(const struct hb_dat_cursor *from, uint64_t offset, unsigned id,
			struct hb_dat_cursor *out)
{
	struct hb_dat_file *file = from->file;
	struct hb_dat_cursor header;
	uint64_t packed_bytes, plain_bytes;
	bool is_packed;

	HB_TRY(hb_dat_seek(from, offset, &header));
	HB_TRY(hb_dat_take_section(&header, id, &is_packed, out));
	if (!is_packed)
		return 0;
	HB_TRY(hb_dat_take_number(out, sizeof(uint32_t), &packed_bytes));
	HB_TRY(hb_dat_take_number(out, sizeof(uint32_t), &plain_bytes));
	HB_TRY(check_room(out, packed_bytes));

	int status = hb_dat_codec_unpack(&file->codec, file->fd, out->offset,
					 (uint32_t)packed_bytes, (uint32_t)plain_bytes);
	HB_TRY(status == -EBADMSG ? hb_dat_reject(out, "a section cannot be decompressed")
				  : status);
	out->memory = file->codec.plain.items;
	out->memory_origin = (int64_t)offset;
	out->offset = 0;
	out->end_offset = (int64_t)plain_bytes;
	return 0;
}
