/* Which language `advise` speaks. */
#pragma once
#include "analyze/report/lang.h"

struct cli_language {
	enum hb_lang text;
	enum hb_lang page; /* HTML names its own encoding, so the terminal's does not matter */
};

/* From LC_ALL, LC_MESSAGES, LC_CTYPE and LANG, whether or not the system has that locale. */
struct cli_language cli_locale_language(void);

/* Takes the value of --lang. Returns the exit status. */
int cli_take_language(const char *command, const char *name, struct cli_language *language);
