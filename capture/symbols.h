/* Picks from kallsyms the lines that a recording needs, and no others. */
#pragma once
#include "core/map.h"

struct hb_symbol_wants {
	struct hb_map functions; /* the keys are addresses of first instructions */
	struct hb_map frames;	 /* and here return addresses, inside functions */
};

/*
 * Sets *@text, to release with free(), to lines of the file at @path in address order. Readers take
 * the nearest symbol below an address, so one called "unknown" goes wherever that would mislead.
 * Returns how many addresses have no name, or -ENOMEM.
 */
int64_t hb_symbols_pick(const char *path, const struct hb_symbol_wants *wants, char **text);
