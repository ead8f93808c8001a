#include "core/names.h"

#include <string.h>

int hb_names_intern(struct hb_names *names, const char *text, size_t len, hb_name *out)
{
	len = len ? strnlen(text, len) : 0;
	*out = HB_NO_NAME;
	if (len == 0)
		return 0;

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
