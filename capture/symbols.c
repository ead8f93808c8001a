#include "capture/symbols.h"
#include "core/error.h"
#include "core/vec.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Further than this from a symbol lies code that has been unloaded since. */
#define MAX_FUNCTION_BYTES (256 << 10)

struct want {
	uint64_t address;
	bool is_frame;
	uint64_t symbol_address; /* the highest that is above the want before, and not above this */
	char *line;
};

typedef HB_VEC(struct want) want_vec;

static int add_wants(want_vec *wants, const struct hb_map *addresses, bool is_frame)
{
	for (size_t i = 0; i < addresses->capacity; i++) {
		struct want want = { .address = addresses->slots[i].key, .is_frame = is_frame };

		if (addresses->slots[i].value != HB_NONE)
			HB_TRY(HB_PUSH(wants, want));
	}
	return 0;
}

static int compare_wants(const void *a, const void *b)
{
	const struct want *first = a;
	const struct want *second = b;

	return (first->address > second->address) - (first->address < second->address);
}

static struct want *first_at_or_above(const want_vec *wants, uint64_t address)
{
	size_t nr_before = HB_COUNT_BEFORE(wants->nr, i, wants->items[i].address < address);

	return nr_before < wants->nr ? &wants->items[nr_before] : NULL;
}

/* The file is not sorted: modules and BPF programs follow the kernel in any order. */
static int read_candidates(FILE *in, want_vec *wants)
{
	char *line = NULL;
	size_t capacity = 0;
	int status = 0;

	while (status == 0 && getline(&line, &capacity, in) > 0) {
		uint64_t address = strtoull(line, NULL, 16);
		struct want *want = first_at_or_above(wants, address);

		if (!want || address <= want->symbol_address ||
		    want->address - address > MAX_FUNCTION_BYTES)
			continue;
		free(want->line);
		want->symbol_address = address;
		want->line = strndup(line, strcspn(line, "\n"));
		status = want->line ? 0 : -ENOMEM;
	}
	free(line);
	return status;
}

static void put_unknown(FILE *out, uint64_t address)
{
	fprintf(out, "%0*" PRIx64 " t unknown\n", 2 * (int)sizeof(long), address);
}

static int64_t put_lines(FILE *out, const want_vec *wants)
{
	const struct want *nearest = NULL;
	const struct want *last_put = NULL;
	int64_t nr_unnamed = 0;

	HB_EACH(want, wants) {
		if (want->line)
			nearest = want;
		if (!nearest || want->address - nearest->symbol_address >
					(want->is_frame ? MAX_FUNCTION_BYTES : 0)) {
			nr_unnamed++;
			if (last_put && want->is_frame)
				put_unknown(out, want->address);
		} else if (nearest != last_put) {
			fprintf(out, "%s\n", nearest->line);
			last_put = nearest;
		}
	}
	/* libtraceevent finds nothing inside the last symbol. */
	if (last_put && HB_LAST(wants)->is_frame)
		put_unknown(out, HB_LAST(wants)->address + 1);
	return nr_unnamed;
}

static int64_t pick(FILE *in, const struct hb_symbol_wants *wanted, want_vec *wants, FILE *out)
{
	HB_TRY(add_wants(wants, &wanted->functions, false));
	HB_TRY(add_wants(wants, &wanted->frames, true));
	HB_SORT(wants, compare_wants);
	if (in && wants->nr)
		HB_TRY(read_candidates(in, wants));
	return put_lines(out, wants);
}

int64_t hb_symbols_pick(const char *path, const struct hb_symbol_wants *wants, char **text)
{
	want_vec sorted = { 0 };
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return -ENOMEM;

	FILE *in = fopen(path, "re");
	int64_t nr_unnamed = pick(in, wants, &sorted, out);
	if (in)
		fclose(in);
	HB_EACH(want, &sorted)
		free(want->line);
	HB_VEC_FREE(&sorted);
	return fclose(out) == 0 ? nr_unnamed : -ENOMEM;
}
