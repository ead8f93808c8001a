/*
 * The words of `advise` in the reader's language. The code speaks English, and messages.c has a
 * row for each message. English is also what is stored, so JSON, plans and summaries know nothing
 * of languages. A message without a row stays English. docs/architecture.md says how to add one.
 *
 *	hb_tr(lang, "Then %s started.", name).text	a whole sentence, as for printf()
 *	hb_word(lang, "Gain")				one without arguments
 *	hb_retell(lang, finding->advice).text		English that was put together earlier
 *
 * The results are plain UTF-8 text: nothing here escapes for a terminal or for HTML.
 */
#pragma once
#include "core/text.h"

#include <stdarg.h>

enum hb_lang {
	HB_ENGLISH,
	HB_CHINESE, /* simplified */
};

struct hb_sentence {
	char text[2048];
};

/* Marks a message in a table or a variable, which is translated where it is used. */
#define HB_N(english) english

/* Arguments go in as they are, so those that are words must be in @lang already. */
struct hb_sentence hb_tr(enum hb_lang lang, const char *format, ...) HB_PRINTF(2, 3);
struct hb_sentence hb_vtr(enum hb_lang lang, const char *format, va_list args) HB_PRINTF(2, 0);
/* Returns @english or a constant. */
const char *hb_word(enum hb_lang lang, const char *english);

/*
 * For advice, a summary's sentences, a plan's notes and warnings, which may come from another host.
 * Finds the stored message that each sentence was made from, and leaves any other as it is.
 */
struct hb_sentence hb_retell(enum hb_lang lang, const char *english);

/* Two sentences, with a space between them unless the first is Chinese. Either may be empty. */
struct hb_sentence hb_join(const char *first, const char *second);
/* A @list, which may be empty, with one more @item. */
struct hb_sentence hb_add_item(enum hb_lang lang, const char *list, const char *item);

/* "en" or "zh-CN", for HTML. */
const char *hb_lang_tag(enum hb_lang lang);
