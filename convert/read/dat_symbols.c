#include "convert/read/dat_symbols.h"

/* Further than this past a symbol, an address is in code that the table does not list. */
#define MAX_FUNCTION_BYTES (128 << 10)

void hb_dat_symbols_free(struct hb_dat_symbols *symbols)
{
	free(symbols->kallsyms);
	free(symbols->sorted.items);
	hb_map_free(&symbols->name_by_address);
	hb_map_free(&symbols->frame_by_address);
	hb_ftrace_frames_free(&symbols->frames);
}

static int compare_symbols(const void *left, const void *right)
{
	uint64_t a = ((const struct hb_dat_symbol *)left)->address;
	uint64_t b = ((const struct hb_dat_symbol *)right)->address;

	return (a > b) - (a < b);
}

/* "ffffffff8110a2b0 t vmstat_update" */
static int parse(struct hb_dat_symbols *symbols)
{
	symbols->is_parsed = true;
	for (char *line, *rest = symbols->kallsyms; (line = strsep(&rest, "\n"));) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);

		/* Arm's "$x" and "$d" mark kinds of code, not functions. */
		if (address && end[0] == ' ' && end[1] && end[2] == ' ' && end[3] != '$')
			HB_TRY(HB_PUSH(&symbols->sorted,
				       (struct hb_dat_symbol){ address, end + 3 }));
	}
	HB_SORT(&symbols->sorted, compare_symbols);
	return 0;
}

/* The name of the last symbol at @address or up to @reach_bytes before it, or "". */
static int look_up(struct hb_dat_symbols *symbols, uint64_t address, uint64_t reach_bytes,
		   struct hb_str *out)
{
	if (!symbols->is_parsed)
		HB_TRY(parse(symbols));

	const struct hb_dat_symbol *sorted = symbols->sorted.items;
	size_t low = HB_COUNT_BEFORE(symbols->sorted.nr, i, sorted[i].address <= address);

	*out = hb_str_of("");
	if (low > 0 && address - sorted[low - 1].address <= reach_bytes)
		*out = (struct hb_str){ sorted[low - 1].name,
					strcspn(sorted[low - 1].name, " \t") };
	return 0;
}

int hb_dat_name_function(struct hb_dat_symbols *symbols, struct hb_names *names, uint64_t address,
			 hb_name *out)
{
	struct hb_str name;

	*out = hb_map_get(&symbols->name_by_address, address);
	if (*out != HB_NONE)
		return 0;
	HB_TRY(look_up(symbols, address, 0, &name));
	HB_TRY(hb_names_intern(names, name.text, name.len, out));
	return hb_map_put(&symbols->name_by_address, address, *out);
}

int hb_dat_add_frame(struct hb_dat_symbols *symbols, struct hb_names *names, uint64_t address,
		     struct hb_wait_site *site)
{
	uint32_t frame = hb_map_get(&symbols->frame_by_address, address);
	struct hb_str name;

	if (frame == HB_NONE) {
		HB_TRY(look_up(symbols, address, MAX_FUNCTION_BYTES, &name));
		HB_TRY(hb_ftrace_find_frame(&symbols->frames, names, name, &frame));
		HB_TRY(hb_map_put(&symbols->frame_by_address, address, frame));
	}
	hb_ftrace_add_frame(&symbols->frames, frame, site);
	return 0;
}
