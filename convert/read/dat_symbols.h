/* Names the kernel addresses in a trace.dat. Each address is looked up once. */
#pragma once
#include "convert/read/ftrace_stack.h"

/* Start zeroed. */
struct hb_dat_symbols {
	char *kallsyms; /* owned; parsed when first needed, since it runs to megabytes */
	bool is_parsed;
	HB_VEC(struct hb_dat_symbol {
		uint64_t address;
		const char *name; /* ends at a blank */
	})
	sorted;
	struct hb_map name_by_address;
	struct hb_map frame_by_address;
	struct hb_ftrace_frames frames;
};

void hb_dat_symbols_free(struct hb_dat_symbols *symbols);

/* The function that starts at @address, or HB_NO_NAME. */
int hb_dat_name_function(struct hb_dat_symbols *symbols, struct hb_names *names, uint64_t address,
			 hb_name *out);

/* As hb_ftrace_add_frame(), for a return address. */
int hb_dat_add_frame(struct hb_dat_symbols *symbols, struct hb_names *names, uint64_t address,
		     struct hb_wait_site *site);
