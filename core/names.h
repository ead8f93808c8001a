/* Interned strings: tables hold a 4-byte id, and equal strings have equal ids. */
#pragma once
#include "core/map.h"
#include "core/vec.h"

typedef uint32_t hb_name;
/* The empty string, in every pool. */
#define HB_NO_NAME 0

/* Start zeroed. */
struct hb_names {
	HB_VEC(char *) texts; /* the text of id n is at n - 1 */
	struct hb_map by_hash;
};

/* Text ends at @len or at its first NUL. Returns 0 or -ENOMEM. */
int hb_names_intern(struct hb_names *names, const char *text, size_t len, hb_name *out);

/* Spares a reader the hashing of names that keep coming back. Start zeroed; it serves one pool. */
struct hb_name_cache {
	struct hb_cached_name {
		const char *text;
		uint32_t len;
		hb_name name;
	} slots[1024];
};

int hb_names_intern_cached(struct hb_names *names, struct hb_name_cache *cache, const char *text,
			   size_t len, hb_name *out);

/* The same for a C string. */
int hb_names_add(struct hb_names *names, const char *text, hb_name *out);

/* Interns a C string and returns the pool's copy. Returns NULL for NULL, or without memory. */
const char *hb_names_keep(struct hb_names *names, const char *text);

/* Valid until hb_names_free(). */
static inline const char *hb_names_text(const struct hb_names *names, hb_name name)
{
	return name == HB_NO_NAME ? "" : names->texts.items[name - 1];
}

void hb_names_free(struct hb_names *names);
