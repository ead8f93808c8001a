/* One instruction, as XLA prints it. What is cut off or not understood stays unknown. */
#include "convert/read/hlo.h"
#include "core/error.h"

#include <ctype.h>

static void advance(struct hb_str *rest, size_t len)
{
	*rest = (struct hb_str){ rest->text + len, rest->len - len };
}

static bool is_in_word(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || letter == '.' || letter == '-';
}

static struct hb_str take_word(struct hb_str *rest)
{
	struct hb_str word = { rest->text, 0 };

	while (word.len < rest->len && is_in_word(word.text[word.len]))
		word.len++;
	advance(rest, word.len);
	return word;
}

static int64_t take_count(struct hb_str *rest)
{
	int64_t count;

	return hb_parse_integer(take_word(rest), &count) && count >= 0 ? count : HB_UNKNOWN;
}

/* Moves past the next @mark, or if there is none, nowhere. */
static bool seek(struct hb_str *rest, const char *mark)
{
	const char *at = memmem(rest->text, rest->len, mark, strlen(mark));

	if (at)
		advance(rest, (size_t)(at - rest->text) + strlen(mark));
	return at != NULL;
}

/* "f32[8,<=128]{1,0:T(8,128)}", or a tuple of such. Returns false if it is neither. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by HB_HLO_MAX_NESTING
static bool take_shape(struct hb_str *rest, int depth, struct hb_hlo_shape *shape)
{
	*shape = (struct hb_hlo_shape){ 0, { HB_UNKNOWN, HB_UNKNOWN } };
	if (hb_str_take(rest, "/*"))
		seek(rest, "*/");
	if (hb_str_take(rest, "(")) {
		for (size_t i = 0; !hb_str_take(rest, ")"); i++) {
			struct hb_hlo_shape member;

			if (depth == HB_HLO_MAX_NESTING || (i > 0 && !hb_str_take(rest, ", ")) ||
			    !take_shape(rest, depth + 1, &member))
				return false;
			hb_hlo_add_member(shape, i, member.bytes);
		}
		return true;
	}

	struct hb_str type = take_word(rest);
	int64_t nr_elements = 1;

	if (!hb_str_take(rest, "["))
		return false;
	for (size_t i = 0; !hb_str_take(rest, "]"); i++) {
		if (i > 0 && !hb_str_take(rest, ","))
			return false;
		hb_str_take(rest, "<=");
		nr_elements = hb_hlo_widen(nr_elements,
					   hb_str_take(rest, "?") ? HB_UNKNOWN : take_count(rest));
	}
	shape->bytes = hb_hlo_array_bytes(type, 0, nr_elements);
	return !hb_str_take(rest, "{") || seek(rest, "}");
}

/* Its shape and its sign are optional. */
static struct hb_str first_operand(struct hb_str rest)
{
	struct hb_str after_shape = rest;
	struct hb_hlo_shape shape;

	if (take_shape(&after_shape, 0, &shape) && hb_str_take(&after_shape, " "))
		rest = after_shape;
	hb_str_take(&rest, "%");
	return take_word(&rest);
}

/* "{{0,1},{2,3}}", or "[4,2]<=[8]" for 4 groups of 2. "{}" is one group of everyone. */
static void read_groups(struct hb_str rest, struct hb_hlo_op *op)
{
	int64_t nr_groups = 0;
	int64_t size = 0;
	const char *end = memmem(rest.text, rest.len, ", ", strlen(", "));

	op->groups_hash = hb_hash_bytes(rest.text, end ? (size_t)(end - rest.text) : rest.len);
	if (hb_str_take(&rest, "[")) {
		nr_groups = take_count(&rest);
		size = hb_str_take(&rest, ",") ? take_count(&rest) : HB_UNKNOWN;
		if (!hb_str_take(&rest, "]"))
			return;
	} else if (hb_str_take(&rest, "{")) {
		for (; hb_str_take(&rest, nr_groups > 0 ? ",{" : "{"); nr_groups++) {
			int64_t nr = 0;

			while ((nr == 0 || hb_str_take(&rest, ",")) &&
			       take_count(&rest) != HB_UNKNOWN)
				nr++;
			size = nr_groups == 0 || nr == size ? nr : HB_UNKNOWN;
			if (!hb_str_take(&rest, "}"))
				return;
		}
		if (!hb_str_take(&rest, "}"))
			return;
		nr_groups = hb_max(nr_groups, 1);
	}
	op->nr_groups = nr_groups > 0 ? nr_groups : HB_UNKNOWN;
	op->group_size = size > 0 && size <= HB_MAX_RANKS ? size : HB_UNKNOWN;
}

/* Older versions leave the quotes out. */
static int read_attribute(struct hb_names *names, struct hb_str rest, const char *key, hb_name *out)
{
	if (!seek(&rest, key))
		return 0;

	bool is_quoted = hb_str_take(&rest, "\"");
	struct hb_str value = is_quoted ? rest : take_word(&rest);

	if (is_quoted ? !seek(&rest, "\"") : rest.len == 0)
		return 0;
	return hb_names_intern(names, value.text, value.len - (is_quoted ? rest.len + 1 : 0), out);
}

int hb_hlo_parse_text(struct hb_names *names, struct hb_str text, struct hb_hlo_op *out)
{
	struct hb_hlo_shape shape;

	hb_str_take(&text, "ROOT ");
	hb_str_take(&text, "%");

	struct hb_str name = take_word(&text);
	if (!hb_str_take(&text, " = ") || !take_shape(&text, 0, &shape) || !hb_str_take(&text, " "))
		return 0;

	struct hb_str opcode = take_word(&text);
	*out = hb_hlo_op_of(name, opcode);
	if (!hb_str_take(&text, "(") || (!out->is_collective && out->phase == HB_PHASE_WHOLE))
		return 0;
	hb_hlo_set_result(out, opcode, shape);

	struct hb_str operand = first_operand(text);
	HB_TRY(hb_names_intern(names, name.text, name.len, &out->name));
	HB_TRY(hb_names_intern(names, operand.text, operand.len, &out->operand));
	HB_TRY(read_attribute(names, text, HB_HLO_RENDEZVOUS_KEY "=", &out->rendezvous));
	HB_TRY(read_attribute(names, text, HB_HLO_TRANSFER_TYPE_KEY "=", &out->transfer_type));

	struct hb_str rest = text;
	if (seek(&rest, " channel_id="))
		out->channel = take_count(&rest);
	rest = text;
	if (seek(&rest, " replica_groups="))
		read_groups(rest, out);
	out->is_host_transfer = seek(&text, " is_host_transfer=true");
	return 1;
}
