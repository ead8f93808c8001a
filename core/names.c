#include "core/names.h"
#include "core/error.h"
#include "core/limits.h"

#include <string.h>

int hb_names_intern(struct hb_names *names, const char *text, size_t len, hb_name *out)
{
	len = len ? strnlen(text, len) : 0;
	*out = HB_NO_NAME;
	if (len == 0)
		return 0;
	if (len > HB_INPUT_MAX_TOKEN_BYTES)
		return HB_TOO_LONG_A_NAME;

	/* Strings whose hashes collide take the following keys. */
	uint64_t key = hb_hash_bytes(text, len);
	for (uint32_t id; (id = hb_map_get(&names->by_hash, key)) != HB_NONE; key++) {
		const char *known = hb_names_text(names, id);

		if (strncmp(known, text, len) == 0 && known[len] == '\0') {
			*out = id;
			return 0;
		}
	}

	char *copy = strndup(text, len);
	if (!copy || HB_PUSH(&names->texts, copy) < 0) {
		free(copy);
		return -ENOMEM;
	}
	*out = (hb_name)names->texts.nr;
	return hb_map_put(&names->by_hash, key, *out);
}

static inline uint64_t word_at(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* Only a sample of the text, which is not empty. */
static inline uint64_t glance(const char *text, size_t len)
{
	if (len < sizeof(uint64_t))
		return len << 24 | (uint64_t)(uint8_t)text[0] << 16 |
		       (uint64_t)(uint8_t)text[len / 2] << 8 | (uint8_t)text[len - 1];

	size_t last = len - sizeof(uint64_t);
	return len + word_at(text) + 3 * word_at(text + last / 2) + 5 * word_at(text + last);
}

int hb_names_intern_cached(struct hb_names *names, struct hb_name_cache *cache, const char *text,
			   size_t len, hb_name *out)
{
	if (len == 0 || len > UINT32_MAX)
		return hb_names_intern(names, text, len, out);

	struct hb_cached_name *slot =
		&cache->slots[hb_hash_u64(glance(text, len)) % HB_COUNT(cache->slots)];
	if (slot->len == len && memcmp(slot->text, text, len) == 0) {
		*out = slot->name;
		return 0;
	}
	HB_TRY(hb_names_intern(names, text, len, out));
	slot->text = hb_names_text(names, *out);
	slot->len = (uint32_t)strlen(slot->text);
	slot->name = *out;
	return 0;
}

int hb_names_add(struct hb_names *names, const char *text, hb_name *out)
{
	return hb_names_intern(names, text, strlen(text), out);
}

const char *hb_names_keep(struct hb_names *names, const char *text)
{
	hb_name name;

	if (!text || hb_names_add(names, text, &name) < 0)
		return NULL;
	return hb_names_text(names, name);
}

void hb_names_free(struct hb_names *names)
{
	HB_EACH(text, &names->texts)
		free(*text);
	HB_VEC_FREE(&names->texts);
	hb_map_free(&names->by_hash);
}
